/* Distributions build their static libraries for programs, where the standard streams are near at
 * hand. In a shared library the linker's --wrap points them at these copies instead. */
#include <stdio.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses the names
extern FILE *__real_stdin, *__real_stdout, *__real_stderr;
FILE *__wrap_stdin, *__wrap_stdout, *__wrap_stderr;

__attribute__((constructor)) static void copy_streams(void) {
  __wrap_stdin = __real_stdin;
  __wrap_stdout = __real_stdout;
  __wrap_stderr = __real_stderr;
}
// NOLINTEND(bugprone-reserved-identifier)
