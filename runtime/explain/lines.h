/* From a kernel's instructions to the source lines that they came from, as docs/results.md gives
 * them. An instruction that has no line stands for itself. Each function returns a new array. */
#pragma once

#include "runtime/core/json.h"
#include "runtime/explain/machine_code.h"

/* How much of a cause lies with an instruction, in any unit. */
typedef double gb_blame(const gb_instruction *instruction);

/* The few lines that bear most of the blame. */
json_t *gb_blamed_lines(const gb_code *code, gb_blame *blame);
/* The few that have most of the samples, each with what it waits for, and with the lines of a
 * library's inlined code that hold them. */
json_t *gb_hot_lines(const gb_code *code);
/* The user's lines that became code, and those around them, with their shares of the samples. */
json_t *gb_shaded_source(const gb_code *code);
