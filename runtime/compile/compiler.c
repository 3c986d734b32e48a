/* Chooses the compiler, and stands the disk cache in front of it. */
#include "runtime/compile/compiler.h"

#include "runtime/compile/cache.h"
#include "runtime/compile/functions.h"
#include "runtime/compile/scan.h"
#include "runtime/core/embedded.h"
#include "runtime/core/hash.h"
#include "runtime/core/names.h"

extern const gb_embedded gb_probe_header, gb_standard_header;

void gb_source_free(gb_source *source) {
  gb_text_free(&source->text);
  gb_text_free(&source->defines);
  gb_strings_free(&source->options);
  gb_strings_free(&source->include);
  gb_strings_free(&source->functions);
}

gb_source gb_source_copy(const gb_source *source) {
  gb_source copy = {source->path, source->folder, .name = source->name, .arch = source->arch,
                    .bare = source->bare};
  gb_text_put(&copy.text, gb_text_get(&source->text), source->text.length);
  gb_text_add(&copy.defines, gb_text_get(&source->defines));
  gb_strings_extend(&copy.options, &source->options);
  gb_strings_extend(&copy.include, &source->include);
  gb_strings_extend(&copy.functions, &source->functions);
  return copy;
}

gb_arch gb_arch_of(int sm, bool family) {
  gb_arch arch;
  snprintf(arch.text, sizeof arch.text, "sm_%d%s", sm, family ? "f" : sm >= 90 ? "a" : "");
  return arch;
}

void gb_compiled_free(gb_compiled *compiled) {
  gb_text_free(&compiled->image);
  gb_text_free(&compiled->symbol);
  gb_text_free(&compiled->probe);
  gb_text_free(&compiled->log);
  gb_text_free(&compiled->compiler);
}

void gb_source_add_folders(const gb_source *source, gb_strings *folders) {
  if (source->folder) gb_strings_add(folders, source->folder);
  gb_strings_extend(folders, &source->include);
}

char *gb_probe_name(const char *kernel) {
  return gb_format("gbrun_probe<gbrun::parameters<decltype(&%s)>::codes>", kernel);
}

uint64_t gb_hash_name(uint64_t hash, const char *name) {
  for (; name && *name; name++)
    if (*name != ' ') hash = gb_hash(hash, name, 1);
  return hash;
}

static bool mentions_any(const gb_text *text, const char *const *patterns) {
  for (; *patterns; patterns++)
    if (strstr(gb_text_get(text), *patterns)) return true;
  return false;
}

/* By its look: a macro, a type that ends in _t, or one of the driver's names. */
static bool lacks_standard_name(const gb_source *source, const gb_text *log) {
  const char *said = strstr(gb_text_get(log), "identifier \"");
  char name[64];
  return said && strstr(gb_text_get(&source->text), "#include") &&
         sscanf(said, "identifier \"%63[^\"]", name) == 1 &&
         (gb_ends_with(name, "_t") || gb_starts_with(name, "CU") ||
          (strchr(name, '_') && !strpbrk(name, "abcdefghijklmnopqrstuvwxyz")));
}

/* NVRTC takes device code only. A file that also holds its launcher or a main goes to nvcc. */
static bool needs_host_compiler(const gb_source *source, const gb_text *log) {
  static const char *const in_source[] = {"<<<", " main(", NULL};
  static const char *const in_log[] = {"open source file",
                                       "namespace \"std\"",
                                       "identifier \"cuda",
                                       "host function",
                                       "host variable",
                                       "<cub/cub.cuh>",
                                       NULL};
  return mentions_any(&source->text, in_source) || mentions_any(log, in_log) ||
         lacks_standard_name(source, log);
}

/* If the first error lies in gbrun's additions, the file is sound and the name is at fault. */
static bool name_is_at_fault(const char *log) {
  const char *error = strstr(log, "error"), *line = error;
  while (line && line > log && line[-1] != '\n') line--;
  return line && (gb_starts_with(line, "__nv_name_map") || gb_starts_with(line, "gbrun probe"));
}

static bool explain_name(const gb_source *source, const char *log, gb_error *err) {
  gb_strings kernels = {0};
  gb_scan_kernels(gb_text_get(&source->text), &kernels);
  char *base = gb_strndup(source->name, strcspn(source->name, "<"));
  char *call = gb_format(" %s(", base);
  const char *reason = strstr(log, "error");
  if (gb_strings_find(&kernels, base) >= 0)
    gb_fail(err,
            "'%s' does not name one kernel (a template needs its arguments, and overloads need "
            "names of their own): %.*s",
            source->name, (int)strcspn(reason, "\n"), reason);
  else if (strstr(gb_text_get(&source->text), call))
    gb_fail(err,
            "'%s' is no __global__ function; call host code, such as CUB's device-wide algorithms, "
            "through gb.library",
            source->name);
  else
    gb_name_unknown("kernel", source->name, (const char *const *)kernels.items, kernels.count, err);
  free(base);
  free(call);
  gb_strings_free(&kernels);
  return gb_fail_within(err, "%s: ", source->path);
}

static bool explain(const gb_source *source, gb_text *log, gb_error *err) {
  while (log->length && log->data[log->length - 1] == '\n') gb_text_truncate(log, log->length - 1);
  if (!log->length) return false;
  if (source->name && name_is_at_fault(log->data)) return explain_name(source, log->data, err);
  if (gb_functions_explain(source, log->data, err)) return false;
  return gb_fail(err, "%s does not compile:\n%s", source->path, log->data);
}

static bool build_kernel(const gb_source *source, gb_compiled *out, gb_siblings *siblings,
                         gb_error *err) {
  char *text =
      gb_format("%s#line 1\n%s\n#line 1 \"gbrun probe\"\n%s", gb_text_get(&source->defines),
                gb_text_get(&source->text), gb_probe_header.data);
  bool ok = gb_nvrtc_compile(source, text, out, err);
  if (!ok && needs_host_compiler(source, &out->log)) {
    gb_compiled second = {0};
    ok = gb_nvcc_compile(source, text, &second, siblings, err);
    bool no_nvcc = !ok && err->cause == GB_CAUSE_ABSENT;
    if (no_nvcc)
      gb_text_printf(&second.log, "%s\nHost code needs nvcc: %s", gb_text_get(&out->log),
                     err->message);
    gb_compiled_free(out);
    *out = second;
  }
  free(text);
  return ok;
}

static uint64_t hash_strings(uint64_t hash, const gb_strings *list) {
  GB_EACH (item, *list) hash = gb_hash_text(hash, *item);
  return gb_hash_text(hash, "end of list");
}

static uint64_t hash_file(const gb_source *source, uint64_t key) {
  const char *parts[] = {GB_VERSION,
                         gb_probe_header.data,
                         gb_standard_header.data,
                         gb_text_get(&source->text),
                         gb_text_get(&source->defines),
                         source->arch,
                         source->path};
  for (size_t i = 0; i < GB_COUNT(parts); i++) key = gb_hash_text(key, parts[i]);
  return hash_strings(hash_strings(key, &source->options), &source->include);
}

static void store_siblings(uint64_t file, gb_compiled compiled, const gb_siblings *siblings) {
  GB_EACH (sibling, *siblings) {
    compiled.symbol = sibling->symbol;
    compiled.probe = sibling->probe;
    if (compiled.symbol.length) gb_cache_store(gb_hash_name(file, sibling->name), &compiled);
  }
}

/* One source on its way through the cache. */
typedef struct {
  const gb_source *source;
  const gb_build_events *events;
  uint64_t file, stamps; /* as gb_dependencies has them */
  bool cacheable;
  bool is_stale; /* a header was saved during the build, and may or may not be in the result */
} job;

/* A failure may not last, so it is kept only for the run that met it ahead of time. */
static uint64_t failure_key(const job *j) {
  return gb_hash_name(j->file ^ j->events->run, j->source->name);
}

static bool build_and_store(job *j, gb_siblings *siblings, gb_compiled *out, gb_error *err) {
  const gb_source *source = j->source;
  bool ok =
      source->name ? build_kernel(source, out, siblings, err) : gb_link_library(source, out, err);
  j->is_stale = gb_scan_dependencies(source, NULL, 0).stamps != j->stamps;
  bool stores = j->cacheable && !j->is_stale;
  if (ok && stores) gb_cache_store(gb_hash_name(j->file, source->name), out);
  if (ok && stores) store_siblings(j->file, *out, siblings);
  if (!ok && stores && j->events->ahead && strstr(gb_text_get(&out->log), "error"))
    gb_cache_store(failure_key(j), &(gb_compiled){.log = out->log});
  return ok;
}

/* Another process of the run may be at it already. */
static bool build_or_await(job *j, gb_compiled *out, gb_error *err) {
  const gb_source *source = j->source;
  gb_strings all = {0};
  gb_siblings siblings = {0};
  uint64_t key = gb_hash_name(j->file, source->name), lock_key = key;
  if (source->name && j->cacheable) gb_scan_instances(gb_text_get(&source->text), &all);
  GB_EACH (item, all) {
    if (gb_hash_name(j->file, *item) != key)
      gb_list_push(&siblings, (gb_sibling){*item});
    else if (needs_host_compiler(source, &out->log))
      lock_key = j->file;
  }
  int lock = j->cacheable ? gb_cache_lock(lock_key ^ j->events->run) : -1;
  bool ok = j->cacheable && gb_cache_load(key, out);
  if (!ok && !(j->cacheable && gb_cache_load(failure_key(j), out)))
    ok = build_and_store(j, &siblings, out, err);
  gb_cache_unlock(lock);
  GB_EACH (sibling, siblings) {
    gb_text_free(&sibling->symbol);
    gb_text_free(&sibling->probe);
  }
  free(siblings.items);
  gb_strings_free(&all);
  return ok;
}

static bool find_or_build(job *j, uint64_t compilers, gb_compiled *out, gb_error *err) {
  const gb_source *source = j->source;
  const gb_build_events *events = j->events;
  gb_dependencies files = gb_scan_dependencies(source, events, hash_file(source, compilers));
  *j = (job){source, events, files.contents, files.stamps, files.are_all};
  if (j->cacheable && gb_cache_load(gb_hash_name(j->file, source->name), out)) return true;
  if (!j->cacheable && events->ahead) return gb_fail(err, "%s cannot be cached", source->path);
  events->compiling(events->context, true);
  bool ok = build_or_await(j, out, err) || explain(source, &out->log, err);
  events->compiling(events->context, false);
  return ok;
}

static bool build_cached(const gb_source *source, uint64_t compilers, const gb_build_events *events,
                         gb_compiled *out, gb_error *err) {
  enum { MOST_TRIES = 3 };
  if (strlen(gb_text_get(&source->text)) != source->text.length)
    return gb_fail(err, "%s holds NUL bytes, as UTF-16 does; save it as UTF-8", source->path);
  job j = {source, events};
  for (int tries = 1;; tries++) {
    bool ok = find_or_build(&j, compilers, out, err);
    if (!j.is_stale || tries == MOST_TRIES) return ok;
    gb_compiled_free(out);
  }
}

bool gb_compile_kernel(const gb_source *source, const gb_build_events *events, gb_compiled *out,
                       gb_error *err) {
  int version;
  if (!gb_nvrtc_version(&version, err)) return gb_fail_within(err, "cannot compile kernels: ");
  uint64_t compilers = gb_hash(gb_host_compiler_identity(source), &version, sizeof version);
  return build_cached(source, compilers, events, out, err);
}

bool gb_compile_library(const gb_source *source, const gb_build_events *events, gb_compiled *out,
                        gb_error *err) {
  uint64_t key = gb_functions_hash(gb_host_compiler_identity(source)) + source->bare;
  return build_cached(source, hash_strings(key, &source->functions), events, out, err);
}

void gb_compiler_warm_up(int sm) {
  gb_arch arch = gb_arch_of(sm, false);
  gb_source source = {.path = "source", .folder = "/", .name = "k", .arch = arch.text};
  gb_compiled compiled = {0};
  int version;
  gb_text_add(&source.text, "__global__ void k(float *x) { *x += 1; }");
  if (gb_nvrtc_version(&version, GB_IGNORED))
    build_kernel(&source, &compiled, &(gb_siblings){0}, GB_IGNORED);
  gb_compiled_free(&compiled);
  gb_source_free(&source);
}
