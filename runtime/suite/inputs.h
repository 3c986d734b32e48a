/* What a script reads, by the names under which the journal and the results keep its hashes: a
 * file's path, or PATH#KEY for one tensor of a .safetensors file, which is too large to hash whole.
 * Every returned string is the caller's to free. */
#pragma once

#include <stdint.h>

char *gb_input_of_key(const char *path, const char *key);
/* The path that the name starts with. */
char *gb_input_file(const char *name);
/* Of what it holds now; 0 if it cannot be read. */
uint64_t gb_input_hash(const char *name);
