/* Building and loading a library. */
#include "runtime/compile/library.h"

#include "runtime/compile/image.h"
#include "runtime/compile/library_code.h"
#include "runtime/compile/scan.h"
#include "runtime/core/files.h"
#include "runtime/core/hash.h"

#include <dlfcn.h>
#include <errno.h>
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
  GB_EACH (option, source->options) hash = gb_hash_text(hash, *option);
  gb_dependencies files = gb_scan_dependencies(source, NULL, hash);
  return files.are_all ? files.contents : gb_hash(0, image->data, image->length);
}

static char *build(gb_library *library, const gb_source *source, const gb_build_events *events,
                   int *descriptor, gb_error *err) {
  gb_compiled compiled = {0};
  char *path = gb_compile_library(source, events, &compiled, err)
                   ? path_in_memory(&compiled.image, descriptor, err)
                   : NULL;
  if (path) library->hash = hash_of(source, &compiled.image);
  char *variable = gb_image_variable(&compiled.image);
  snprintf(library->variable, sizeof library->variable, "%s", variable ? variable : "");
  free(variable);
  gb_compiled_free(&compiled);
  return path;
}

/* A static function that nothing else uses may need what the library is not linked with. */
static bool load_bare(gb_library *library, const gb_source *source, const gb_build_events *events,
                      gb_error *err) {
  gb_source bare = *source;
  bare.bare = true;
  return gb_library_load(library, library->device, &bare, events, err);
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
  if (ok) library->code = gb_library_code_of(path, library->handle);
  if (descriptor >= 0) close(descriptor);
  bool may_retry_bare = path && !ready_made && !source->bare && !gb_ends_with(source->path, ".c");
  free(path);
  if (!ok && may_retry_bare) return load_bare(library, source, events, err);
  if (!ok) return false;
  *(void **)&library->last_error = dlsym(library->handle, "gbrun_last_error");
  gb_refusal *(*refusal)(void);
  *(void **)&refusal = dlsym(library->handle, "gbrun_refusal");
  library->refusal = refusal ? refusal() : NULL;
  return true;
}
