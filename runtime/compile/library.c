#include "runtime/compile/library.h"

#include "runtime/compile/scan.h"
#include "runtime/core/files.h"
#include "runtime/core/hash.h"
#include "runtime/device/timing.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool gb_is_shared_object(const char *path) {
  return gb_ends_with(path, ".so") || strstr(gb_path_name(path), ".so.");
}

/* The loader takes a path that it has seen for the same library, and a descriptor's number comes
 * again. So a count is spelled into the path, in steps that lead nowhere. */
static char *path_in_memory(const gb_text *image, int *descriptor, gb_error *err) {
  static uint64_t count;
  *descriptor = memfd_create("gbrun library", MFD_CLOEXEC);
  if (*descriptor < 0 || write(*descriptor, image->data, image->length) != (ssize_t)image->length) {
    gb_fail(err, "cannot hold the library in memory: %s", strerror(errno));
    return NULL;
  }
  gb_text path = {0};
  gb_text_add(&path, "/proc/self/");
  for (uint64_t bits = ++count; bits; bits /= 2) gb_text_add(&path, bits % 2 ? "./" : "/");
  gb_text_printf(&path, "fd/%d", *descriptor);
  return path.data;
}

/* NVIDIA's functions are named after their libraries. */
static bool cannot_load(const gb_source *source, const char *path, gb_error *err) {
  static const char *const libraries[] = {"cublasLt", "cublas",   "cudnn", "cufft", "curand",
                                          "cusolver", "cusparse", "nccl",  "nvrtc"};
  const char *reason = dlerror(), *missing = strstr(reason, "undefined symbol: "), *library = NULL;
  if (gb_starts_with(reason, path)) reason += strlen(path) + strlen(": ");
  if (missing) missing += strlen("undefined symbol: ");
  for (size_t i = 0; missing && !library && i < GB_COUNT(libraries); i++)
    if (gb_starts_with(missing, libraries[i])) library = libraries[i];
  if (missing && gb_starts_with(missing, "cu") && isupper((unsigned char)missing[2]))
    library = "cuda";
  if (!library) return gb_fail(err, "cannot load %s: %s", source->path, reason);
  return gb_fail(err,
                 gb_is_shared_object(source->path)
                     ? "cannot load %s: %s; link it with -l%s"
                     : "cannot load %s: %s; give it options = { \"-l%s\" }",
                 source->path, reason, library);
}

/* A compiler puts paths into what it makes, so the source is hashed where all of it is known. */
static uint64_t hash_of(const gb_source *source, const gb_text *image) {
  uint64_t hash = gb_hash_text(0, gb_text_get(&source->text));
  hash = gb_hash_text(gb_hash_text(hash, gb_text_get(&source->defines)), source->arch);
  for (size_t i = 0; i < source->options.count; i++)
    hash = gb_hash_text(hash, source->options.items[i]);
  return gb_scan_headers(source, NULL, &hash) ? hash : gb_hash(0, image->data, image->length);
}

static char *build(gb_library *library, const gb_source *source, const gb_build_events *events,
                   int *descriptor, gb_error *err) {
  gb_compiled compiled = {0};
  char *path = gb_compile_library(source, events, &compiled, err)
                   ? path_in_memory(&compiled.image, descriptor, err)
                   : NULL;
  if (path) library->hash = hash_of(source, &compiled.image);
  gb_compiled_free(&compiled);
  return path;
}

bool gb_library_load(gb_library *library, gb_device *device, const gb_source *source,
                     const gb_build_events *events, gb_error *err) {
  *library = (gb_library){.device = device};
  bool ready_made = gb_is_shared_object(source->path);
  if (ready_made && device->dry) return true; /* it may need a driver to load */
  if (events->ahead) {
    gb_compiled compiled = {0};
    bool ok = gb_compile_library(source, events, &compiled, err);
    gb_compiled_free(&compiled);
    return ok;
  }
  int descriptor = -1;
  char *path = ready_made ? gb_path_absolute(source->path)
                          : build(library, source, events, &descriptor, err);
  if (ready_made) library->hash = gb_file_hash(path);
  snprintf(library->name, sizeof library->name, "%s", gb_path_name(source->path));
  bool ok = path && ((library->handle = dlopen(path, RTLD_NOW)) || cannot_load(source, path, err));
  if (descriptor >= 0) close(descriptor);
  free(path);
  if (!ok) return false;
  *(void **)&library->last_error = dlsym(library->handle, "gbrun_last_error");
  return true;
}

/* NULL for what C's calling convention cannot be told of. */
static ffi_type *type_of(const gb_param *param) {
  static ffi_type *const scalars[GB_DTYPE_COUNT] = {
      [GB_F64] = &ffi_type_double, [GB_F32] = &ffi_type_float,  [GB_I64] = &ffi_type_sint64,
      [GB_I32] = &ffi_type_sint32, [GB_I16] = &ffi_type_sint16, [GB_I8] = &ffi_type_sint8,
      [GB_U64] = &ffi_type_uint64, [GB_U32] = &ffi_type_uint32, [GB_U16] = &ffi_type_uint16,
      [GB_U8] = &ffi_type_uint8,   [GB_BOOL] = &ffi_type_uint8};
  if (param->kind == GB_PARAM_POINTER || param->kind == GB_PARAM_STREAM) return &ffi_type_pointer;
  return param->kind == GB_PARAM_STRUCT ? NULL : scalars[param->dtype];
}

static bool parse_result(gb_library_function *function, const char *returns, ffi_type **type,
                         gb_error *err) {
  *type = &ffi_type_void;
  function->returns = GB_RETURNS_NOTHING;
  if (strcmp(returns, "void") == 0) return true;
  function->returns = strcmp(returns, "cuda_error") == 0 ? GB_RETURNS_CUDA_ERROR : GB_RETURNS_VALUE;
  if (!gb_param_parse(function->returns == GB_RETURNS_VALUE ? returns : "i32", &function->result,
                      err))
    return false;
  *type = function->result.kind <= GB_PARAM_BOOL && !function->result.length
              ? type_of(&function->result)
              : NULL;
  return *type ||
         gb_fail(err, "a function returns void, cuda_error, bool, an integer, f32 or f64, not %s",
                 returns);
}

bool gb_library_bind(gb_library_function *function, const gb_library *library, const char *name,
                     const char *returns, gb_error *err) {
  function->library = *library;
  function->hash = gb_hash_text(library->hash, name);
  snprintf(function->name, sizeof function->name, "%s", name);
  *(void **)&function->address = library->handle ? dlsym(library->handle, name) : NULL;
  if (library->handle && !function->address)
    return gb_fail(err, "the library has no function '%s' (in C++, declare it extern \"C\")", name);
  const gb_signature *signature = &function->signature;
  for (int i = 0; i < signature->count; i++) {
    function->types[i] = type_of(&signature->params[i]);
    if (!function->types[i])
      return gb_fail(
          err, "parameter %d of %s: a library function cannot take %s by value; pass a pointer",
          i + 1, name, gb_param_describe(&signature->params[i]).text);
  }
  ffi_type *result;
  return parse_result(function, returns, &result, err) &&
         (ffi_prep_cif(&function->call, FFI_DEFAULT_ABI, (unsigned)signature->count, result,
                       function->types) == FFI_OK ||
          gb_fail(err, "libffi cannot call %s", name));
}

bool gb_library_call(gb_library_function *function, void **arguments, uint64_t *result,
                     gb_error *err) {
  const gb_library *library = &function->library;
  gb_device *device = library->device;
  *result = 0;
  if (device->dry) return true;
  /* Outside a sample, the library may use any stream and still find its inputs ready. A ready-made
   * one keeps its launch errors to itself, so CUPTI has to watch for them. */
  bool watch = device->timing && !device->timed && !library->last_error;
  if (!device->timed && !device->ops->synchronize(device, err)) return false;
  if (watch && !device->timing->watch_launches(device, true, err)) return false;
  gb_device_note_foreign_work(device);
  ffi_call(&function->call, function->address, result, arguments);
  *result &= gb_dtype_mask(function->result.dtype);
  const char *failure = library->last_error ? library->last_error() : NULL;
  bool ok = !watch || device->timing->watch_launches(device, false, err);
  if (failure) ok = gb_fail(err, "a CUDA call or launch failed: %s", failure);
  if (function->returns == GB_RETURNS_CUDA_ERROR && *result)
    ok = gb_fail(err, "it returned CUDA error %d%s%s", (int)*result, failure ? ": " : "",
                 failure ? failure : "");
  if (ok && !device->timed) ok = device->ops->synchronize(device, err);
  return ok || gb_fail_within(err, "%s: ", function->name);
}
