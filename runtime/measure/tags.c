#include "runtime/measure/tags.h"

#include "runtime/core/memory.h"
#include "runtime/core/names.h"
#include "runtime/core/text.h"

#include <string.h>

const gb_nvbench_tag gb_nvbench_tags[] = {
    {"sample_size", "samples", "sample_size"},
    {"time/gpu/mean", "mean", "duration"},
    {"time/gpu/median", "median", "duration"},
    {"time/gpu/min", "min", "duration"},
    {"time/gpu/max", "max", "duration"},
    {"time/gpu/q1", "q1", "duration"},
    {"time/gpu/q3", "q3", "duration"},
    {"time/gpu/stdev/absolute", "stdev", "duration"},
    {"time/gpu/stdev/relative", "noise", "percentage"},
    {"time/gpu/iqr/absolute", "iqr", "duration"},
    {"time/gpu/iqr/relative", "iqr_relative", "percentage"},
    {"bw/item_rate", "items_per_s", "item_rate"},
    {"bw/global/bytes_per_second", "bytes_per_s", "byte_rate"},
    {"bw/global/utilization", "bandwidth_use", "percentage"},
    {"walltime", "wall_seconds", "duration"},
    {NULL}};
enum { TAG_COUNT = GB_COUNT(gb_nvbench_tags) - 1 };

const char *gb_summary_field_for_tag(const char *tag, gb_error *err) {
  static const char *const families[] = {"nv/cold/", "nv/batch/", "nv/cpu_only/"};
  gb_strings tags = {0};
  for (size_t f = 0; f < GB_COUNT(families); f++) {
    for (size_t i = 0; i < TAG_COUNT; i++) {
      char *known = gb_format("%s%s", families[f], gb_nvbench_tags[i].tag),
           *gpu = strstr(known, "/gpu/");
      if (gpu && strstr(known, "cpu_only")) gpu[1] = 'c';
      gb_list_push(&tags, known);
    }
  }
  int index = gb_strings_find(&tags, tag);
  if (index < 0)
    gb_name_unknown("summary tag", tag, (const char *const *)tags.items, tags.count, err);
  gb_strings_free(&tags);
  return index < 0 ? NULL : gb_nvbench_tags[index % TAG_COUNT].field;
}
