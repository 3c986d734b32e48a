#include "runtime/core/units.h"

#include "runtime/core/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static gb_quantity scaled(double value, double step, const char *const *prefixes,
                          const char *unit) {
  const char *const *prefix = prefixes;
  for (; prefix[1] && fabs(value) >= step - 0.05; prefix++) value /= step;
  int decimals = fabs(value) >= 99.995 ? 1 : 2;
  if (step == 1024 && value == floor(value)) decimals = 0;
  gb_quantity out;
  snprintf(out.text, sizeof out.text, fabs(value) < 1e9 ? "%.*f %s%.24s" : "%.*e %s%.24s", decimals,
           value, *prefix, unit);
  return out;
}

gb_quantity gb_quantity_of(double value, const char *unit) {
  static const char *const smaller[] = {"p", "n", "µ", "m", "", NULL}, *const *small = smaller + 1;
  static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", NULL};
  static const char *const large[] = {"", "k", "M", "G", "T", "P", NULL};
  gb_quantity out = {"-"};
  if (isnan(value)) return out;
  if (strcmp(unit, "s") == 0) return scaled(value * 1e9, 1000, small, unit);
  if (strcmp(unit, "J") == 0) return scaled(value * 1e12, 1000, smaller, unit);
  if (strcmp(unit, "B") == 0) return scaled(value, 1024, binary, unit);
  if (gb_ends_with(unit, "/s") || strcmp(unit, "W") == 0 || strcmp(unit, "Hz") == 0) {
    bool prefixed = strchr("kMGTP", unit[0]) != NULL;
    if (!prefixed) return scaled(value, 1000, large, unit);
  }
  const char *format = value == floor(value) && fabs(value) < 1e15 ? "%.0f%s%.32s" : "%.4g%s%.32s";
  if (strcmp(unit, "%") == 0 && fabs(value) < 1e9) format = "%.2f%s%.32s";
  snprintf(out.text, sizeof out.text, format, value, *unit ? " " : "", unit);
  return out;
}
