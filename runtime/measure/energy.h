/* The energy of one call, under a load of nothing but such calls. */
#pragma once

#include "runtime/measure/summary.h"

/* How long that load lasts, for each side. */
#define GB_ENERGY_SECONDS 1.5

/* Leaves the summary as it is where the card has no energy counter. */
bool gb_add_energy(gb_summary *summary, const gb_side *side, gb_error *err);

/* From the counter's steps between the two moments. False if there are too few. */
bool gb_power_between(const gb_energy_steps *steps, double from, double to, gb_interval *watts);
