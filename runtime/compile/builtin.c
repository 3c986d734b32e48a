/* Compiling those of gbrun's own kernels that its build left out, through the disk cache. */
#include "runtime/compile/cache.h"
#include "runtime/core/hash.h"
#include "runtime/device/gpu.h"

extern const gb_embedded gb_standard_header;

/* Another process of the run may be at it already. */
static bool build_or_await(const gb_source *source, uint64_t key, const gb_build_events *events,
                           gb_compiled *out, gb_error *err) {
  if (events) events->compiling(events->context, true);
  int lock = gb_cache_lock(key ^ (events ? events->run : 0));
  bool ok = gb_cache_load(key, out);
  if (!ok && (ok = gb_nvrtc_compile(source, source->text.data, out, err))) gb_cache_store(key, out);
  gb_cache_unlock(lock);
  if (events) events->compiling(events->context, false);
  return ok || (out->log.length && gb_fail(err, "%s", out->log.data));
}

static bool find_or_build(const gb_source *source, const gb_build_events *events, gb_compiled *out,
                          gb_error *err) {
  int version;
  if (!gb_nvrtc_version(&version, err)) return false;
  uint64_t key = gb_hash_text(gb_hash_text((uint64_t)version, source->arch), source->text.data);
  key = gb_hash_text(key, gb_standard_header.data);
  GB_EACH (option, source->options) key = gb_hash_text(key, *option);
  return gb_cache_load(key, out) || build_or_await(source, key, events, out, err);
}

/* A dry device needs no code, unless it is there to fill the cache. */
bool gb_builtin_compile(const gb_device *device, const gb_builtin *file, const char *symbol,
                        gb_text *cubin, gb_error *err) {
  const gb_build_events *events = device->build_events;
  if (device->dry && !(events && events->ahead)) return true;
  gb_arch arch = gb_arch_of(device->info.sm, false);
  gb_source source = {.path = file->name, .arch = arch.text};
  gb_compiled compiled = {0};
  if (file->has_tiles) /* see kernels/matmul/tile.cuh */
    gb_text_printf(&source.text, "#define GB_ONE_KERNEL\n#define GB_WANTS_%s ,\n", symbol);
  gb_text_add(&source.text, file->source->data);
  gb_strings_split(&source.options, "-std=c++17 --device-int128 -w", ' ');
  if (file->is_exact) gb_strings_add(&source.options, "-fmad=false");
  bool ok = find_or_build(&source, events, &compiled, err);
  if (ok) gb_text_put(cubin, compiled.image.data, compiled.image.length);
  gb_compiled_free(&compiled);
  gb_source_free(&source);
  if (ok) return true;
  err->cause = GB_CAUSE_OTHER;
  return gb_fail_within(
      err, "this gbrun has no %s for sm_%d and this driver, and cannot compile it: ", symbol,
      device->info.sm);
}
