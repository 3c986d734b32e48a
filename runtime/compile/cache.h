/* The disk cache of compiled code, in $XDG_CACHE_HOME/gbrun. An entry appears by rename and carries
 * a hash of its content, so concurrent runs are safe and a damaged entry is only a miss. Past
 * $GBRUN_CACHE_MB (512), the entries used longest ago go. A cache that cannot be written is no
 * error. */
#pragma once

#include "runtime/compile/compiler.h"

bool gb_cache_load(uint64_t key, gb_compiled *out);
void gb_cache_store(uint64_t key, const gb_compiled *compiled);

/* Waits until no other process has the key locked. A lock ends with its process too. */
int gb_cache_lock(uint64_t key);
void gb_cache_unlock(int lock);
