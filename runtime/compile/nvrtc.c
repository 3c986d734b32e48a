/* NVRTC, with the toolkit's headers and stand-ins for the standard ones. */
#include "runtime/compile/compiler.h"
#include "runtime/core/embedded.h"
#include "runtime/device/toolkit.h"

#include <nvrtc.h>
#include <string.h>

// clang-format off
#define NVRTC_FUNCTIONS(X)                                                                         \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram)              \
  X(nvrtcAddNameExpression) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) \
  X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetLoweredName)
// clang-format on

static struct { NVRTC_FUNCTIONS(GB_FUNCTION_MEMBER) } nvrtc;

#define TOOLKIT_VERSION "(__CUDACC_VER_MAJOR__*1000+__CUDACC_VER_MINOR__*10)"

extern const gb_embedded gb_standard_header, gb_element_header;
static int major, minor;

bool gb_nvrtc_version(int *version, gb_error *err) {
#define ROW(name) GB_FUNCTION_SYMBOL(nvrtc, name)
  static const gb_symbol symbols[] = {NVRTC_FUNCTIONS(ROW)};

  if (!major) {
    /* One that is too new for the driver still serves `gbrun check`. */
    if (!gb_cuda_library_open("libnvrtc", symbols, GB_COUNT(symbols), &nvrtc, err) &&
        !gb_library_open("libnvrtc.so." GB_QUOTE(GB_CUDA_MAJOR), symbols, GB_COUNT(symbols), &nvrtc,
                         GB_IGNORED))
      return false;
    nvrtc.nvrtcVersion(&major, &minor);
    char *builtins = gb_format("libnvrtc-builtins.so.%d.%d", major, minor);
    gb_open_beside(nvrtc.nvrtcVersion, builtins);
    free(builtins);
  }
  *version = 1000 * major + 10 * minor;
  return true;
}

static nvrtcResult create_program(nvrtcProgram *program, const char *text, const char *path) {
  static const char *const names[] = {"gbrun/standard.cuh",
                                      "gbrun/element.h",
                                      "assert.h",
                                      "cassert",
                                      "float.h",
                                      "cfloat",
                                      "limits.h",
                                      "climits",
                                      "math.h",
                                      "cmath",
                                      "stdbool.h",
                                      "stddef.h",
                                      "cstddef",
                                      "stdint.h",
                                      "cstdint",
                                      "inttypes.h",
                                      "cinttypes",
                                      "stdio.h",
                                      "cstdio",
                                      "stdlib.h",
                                      "cstdlib",
                                      "string.h",
                                      "cstring",
                                      "cuda.h"};
  const char *contents[GB_COUNT(names)] = {gb_standard_header.data, gb_element_header.data};
  for (size_t i = 2; i < GB_COUNT(names); i++) contents[i] = "#include <gbrun/standard.cuh>\n";
  contents[GB_COUNT(names) - 1] =
      "#include <gbrun/standard.cuh>\n#define CUDA_VERSION " TOOLKIT_VERSION "\n";
  return nvrtc.nvrtcCreateProgram(program, text, path, GB_COUNT(names), contents, names);
}

static void add_flags(const gb_source *source, gb_strings *flags) {
  gb_list_push(flags, gb_format("-arch=%s", source->arch));
  /* NVRTC's own cache would only repeat gbrun's, and starts the driver to do it. */
  if (major * 100 + minor >= 1209) gb_strings_add(flags, "--no-cache");
  gb_strings_add(flags, "-default-device");
  gb_strings_add(flags, "--ptxas-options=-v");
  gb_strings folders = {0};
  gb_source_add_folders(source, &folders);
  gb_add_toolkit_headers(major, &folders);
  GB_EACH (item, folders) gb_list_push(flags, gb_format("-I%s", *item));
  gb_strings_free(&folders);
  gb_strings_extend(flags, &source->options);
}

static void fetch(nvrtcProgram program, __typeof__(nvrtcGetCUBINSize) *get_size,
                  __typeof__(nvrtcGetCUBIN) *get, gb_text *text) {
  size_t size = 0;
  get_size(program, &size);
  char *bytes = gb_alloc(size + 1, 1);
  if (size && get(program, bytes) == NVRTC_SUCCESS) gb_text_put(text, bytes, size);
  free(bytes);
}

static void fetch_symbol(nvrtcProgram program, const char *expression, gb_text *symbol) {
  const char *lowered = "";
  nvrtc.nvrtcGetLoweredName(program, expression, &lowered);
  gb_text_add(symbol, lowered);
}

bool gb_nvrtc_compile(const gb_source *source, const char *text, gb_compiled *out, gb_error *err) {
  nvrtcProgram program;
  nvrtcResult result = create_program(&program, text, source->path);
  if (result != NVRTC_SUCCESS) return gb_fail(err, "NVRTC: %s", nvrtc.nvrtcGetErrorString(result));
  gb_strings flags = {0};
  char *probe = source->name ? gb_probe_name(source->name) : NULL;
  add_flags(source, &flags);
  if (probe) {
    nvrtc.nvrtcAddNameExpression(program, source->name);
    nvrtc.nvrtcAddNameExpression(program, probe);
  }
  result = nvrtc.nvrtcCompileProgram(program, (int)flags.count, (const char *const *)flags.items);
  fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, &out->log);
  gb_text_truncate(&out->log, strlen(gb_text_get(&out->log)));
  if (result == NVRTC_SUCCESS) {
    fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, &out->image);
    gb_text_add(&out->compiler, "nvrtc");
  }
  if (result == NVRTC_SUCCESS && probe) {
    fetch_symbol(program, source->name, &out->symbol);
    fetch_symbol(program, probe, &out->probe);
  }
  nvrtc.nvrtcDestroyProgram(&program);
  gb_strings_free(&flags);
  free(probe);
  return result == NVRTC_SUCCESS || gb_fail(err, "NVRTC: %s", nvrtc.nvrtcGetErrorString(result));
}
