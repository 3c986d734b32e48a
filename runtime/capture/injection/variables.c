#include "runtime/capture/injection/injection.h"
#include "runtime/compile/image.h"

void gb_add_variables(gb_captured_launch *launch, CUfunction function, const gb_text *cubin) {
  CUmodule module = NULL;
  gb_strings symbols = {0};
  gb_cu.FuncGetModule(&module, function);
  gb_image_plain_variables(cubin, &symbols);
  GB_EACH (symbol, symbols) {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    if (gb_cu.ModuleGetGlobal(&address, &bytes, module, *symbol) == CUDA_SUCCESS && bytes)
      gb_list_push(&launch->regions, (gb_region){address, bytes, gb_strdup(*symbol)});
  }
  gb_strings_free(&symbols);
}

static bool is_untouched(const gb_region *variable, const gb_text *cubin) {
  if (variable->after.count) return false;
  gb_text value = {gb_alloc(variable->bytes, 1), variable->bytes};
  bool is_initial = gb_read_memory(value.data, variable->address, value.length, GB_IGNORED) &&
                    gb_image_is_initial_value(cubin, variable->variable, &value);
  free(value.data);
  return is_initial;
}

bool gb_drop_untouched_variables(gb_captured_launch *launch, const gb_text *cubin, gb_error *err) {
  size_t kept = 0;
  GB_EACH (region, launch->regions) {
    if (region->variable && is_untouched(region, cubin))
      gb_region_free(region);
    else
      launch->regions.items[kept++] = *region;
  }
  launch->regions.count = kept;
  return kept <= GB_MAX_REGIONS ||
         gb_fail(err, "it can reach over %d allocations and changed variables", GB_MAX_REGIONS);
}
