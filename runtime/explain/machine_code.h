/* A kernel's machine code, by the toolkit's cuobjdump. */
#pragma once

#include "runtime/explain/evidence.h"

/* The loaded module that has this very kernel. NULL if that cannot be told. */
const gb_text *gb_module_of(gb_device *device, const gb_kernel_note *kernel, gb_error *err);
/* Appends a line for each instruction. */
bool gb_disassemble(const gb_text *cubin, const char *symbol, gb_text *listing, gb_error *err);
gb_instruction_mix gb_mix_of(const char *listing);
