#include "kernels/matmul/parts.h"
#include "kernels/matmul/elements.h"

extern const gb_builtin gb_elements_kernels;

enum { ALIGNMENT = 128, MOST_PARTS = 48, LEAST_OF_K = 64 };

int gb_parts_up_to(int64_t most, int64_t k, int step) {
  int64_t parts = most;
  while (parts > 1 && !gb_stretch_of(k, (int)parts, step)) parts--;
  return parts < 2 || parts > gb_min(MOST_PARTS, k / LEAST_OF_K) ? 0 : (int)parts;
}

size_t gb_parts_bytes(const gb_product *p, int parts) {
  return (size_t)(parts * p->batch * p->m * p->n) * sizeof(float) + ALIGNMENT;
}

gb_output gb_output_for_parts(const gb_product *p, char *workspace) {
  char *sums = workspace + -(uintptr_t)workspace % ALIGNMENT;
  return (gb_output){sums, p->n, p->m * p->n, (int)p->m, (int)p->n, GB_F32, p->n % 4 == 0};
}

bool gb_add_parts(gb_device *device, const gb_product *p, const gb_plain *c, int parts,
                  char *workspace, gb_error *err) {
  gb_elements all = gb_elements_of(p->batch, gb_output_of(p, c));
  char *sums = gb_output_for_parts(p, workspace).data;
  int64_t width = all.c.in_vectors ? 4 : 1;
  gb_launch launch = {.grid = {gb_cdiv(all.count, width * GB_ELEMENTS_THREADS)},
                      .block = {GB_ELEMENTS_THREADS},
                      .early = true};
  return gb_builtin_launch(device, &gb_elements_kernels,
                           width > 1 ? "gb_total_of_parts_x4" : "gb_total_of_parts", launch,
                           (void *[]){&all, &sums, &parts}, err);
}
