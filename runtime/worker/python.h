/* Starting a worker inside the user's Python interpreter. */
#pragma once

#include "runtime/core/embedded.h"

/* Replaces this process by `interpreter`, running `archive`: a zip of the worker as a shared object
 * and the Python code that loads it. If that cannot start, it says why and exits. */
_Noreturn void gb_become_python(const char *interpreter, const gb_embedded *archive, int requests,
                                int replies);
