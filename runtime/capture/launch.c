#include "runtime/capture/launch.h"

void gb_region_free(gb_region *region) {
  free(region->variable);
  free(region->name);
  free(region->before.items);
  free(region->after.items);
}

void gb_captured_launch_free(gb_captured_launch *launch) {
  GB_EACH (parameter, launch->parameters) {
    gb_text_free(&parameter->bytes);
    free(parameter->pointers.items);
  }
  GB_EACH (region, launch->regions) gb_region_free(region);
  free(launch->parameters.items);
  free(launch->regions.items);
  free(launch->pointers.items);
  free(launch->symbol);
  free(launch->gpu);
  *launch = (gb_captured_launch){0};
}

size_t gb_region_of(const gb_captured_launch *launch, uint64_t pointer) {
  size_t found = 0;
  GB_EACH (region, launch->regions)
    if (!region->variable && region->address <= pointer) found = region_index;
  return found;
}

static uint64_t relocated(const gb_captured_launch *launch, char *const *places, uint64_t pointer) {
  size_t region = gb_region_of(launch, pointer);
  return (uintptr_t)places[region] + (pointer - launch->regions.items[region].address);
}

void gb_relocate_parameter(const gb_captured_launch *launch, char *const *places,
                           const gb_parameter *parameter, char *copy) {
  memcpy(copy, parameter->bytes.data, parameter->bytes.length);
  GB_EACH (offset, parameter->pointers) {
    uint64_t moved = relocated(launch, places, gb_word_at(copy, *offset));
    memcpy(copy + *offset, &moved, sizeof moved);
  }
}

bool gb_relocate_stored_pointers(const gb_captured_launch *launch, char *const *places,
                                 const gb_region *region, bool is_after, gb_device *device,
                                 char *data, gb_error *err) {
  GB_EACH (pointer, launch->pointers) {
    if (!gb_region_holds(region, pointer) || (is_after && pointer->is_overwritten)) continue;
    uint64_t moved = relocated(launch, places, pointer->value);
    if (!device->ops->upload(device, data + (pointer->address - region->address), &moved,
                             sizeof moved, err))
      return false;
  }
  return true;
}
