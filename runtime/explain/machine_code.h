/* A kernel's machine code, by the toolkit's cuobjdump. */
#pragma once

#include "runtime/explain/evidence.h"

/* Appends a line for each instruction. */
bool gb_disassemble(const gb_text *cubin, const char *symbol, gb_text *listing, gb_error *err);
gb_instruction_mix gb_mix_of(const char *listing);
