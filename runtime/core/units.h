/* Numbers as a person reads them: three or four digits and a scaled unit. */
#pragma once

typedef struct {
  char text[64];
} gb_quantity;

/* `unit` "s" gives ns, µs, ms or s, and "J" pJ and up; "B" gives KiB and up; "%" takes a
 * percentage; a unit that ends in "/s", "W" and "Hz" take k, M, G, T or P; any other is appended.
 * NaN gives "-". */
gb_quantity gb_quantity_of(double value, const char *unit);

static inline gb_quantity gb_seconds_text(double seconds) { return gb_quantity_of(seconds, "s"); }
static inline gb_quantity gb_bytes_text(double bytes) { return gb_quantity_of(bytes, "B"); }
