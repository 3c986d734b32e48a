/* Holding a measured function to data that it has never seen. A twin of the case is set up from
 * another seed; its data is swapped into the function's own tensors for one timed call, and the
 * twin's check judges the result. */
#pragma once

#include "runtime/measure/measure.h"

/* `wrong` if a side is wrong on new data, or slower than `summaries` say. A side that could not be
 * given new data is left in doubt. */
bool gb_hold_to_fresh_data(const gb_measurement *m, const gb_summaries *summaries, gb_error *err);
