/* Takes the place of nvrtc.c in a build without the CUDA Toolkit. */
#include "runtime/compile/compiler.h"

bool gb_nvrtc_version(int *version, gb_error *err) {
  return gb_fail_because(err, GB_CAUSE_ABSENT, "this gbrun was built without the CUDA Toolkit");
}

bool gb_nvrtc_compile(const gb_source *source, const char *text, gb_compiled *out, gb_error *err) {
  return gb_nvrtc_version(NULL, err);
}
