/* The compilers that run as programs: nvcc, and cc for a plain C library. */
#include "runtime/compile/compiler.h"
#include "runtime/compile/functions.h"
#include "runtime/core/command.h"
#include "runtime/core/hash.h"
#include "runtime/core/scratch.h"
#include "runtime/device/toolkit.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_plain_c(const gb_source *source) {
  return !source->name && gb_ends_with(source->path, ".c");
}

static char *compiler_path(const gb_source *source) {
  char *nvcc = is_plain_c(source) ? NULL : gb_toolkit_find("bin/nvcc");
  return nvcc ? nvcc : gb_strdup(is_plain_c(source) ? "/usr/bin/cc" : "nvcc");
}

uint64_t gb_host_compiler_identity(const gb_source *source) {
  char *path = compiler_path(source);
  struct stat status = {0};
  stat(path, &status);
  int64_t facts[] = {status.st_size, status.st_mtime};
  uint64_t hash = gb_hash(gb_hash_text(0, path), facts, sizeof facts);
  free(path);
  for (const char *const *name =
           (const char *const[]){"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", NULL};
       *name; name++) {
    const char *value = getenv(*name);
    hash = gb_hash_text(hash, value ? value : "");
  }
  return hash;
}

/* A private folder, so that a compiler's shell sees only names of gbrun's choosing. */
typedef struct {
  gb_scratch scratch;
  char *input, *ptx, *output;
  gb_strings includes;
} build_folder;

/* nvcc splits a path at commas and gives it to a shell, so an awkward folder goes by a link. */
static bool link_includes(build_folder *build, gb_error *err) {
  bool ok = true;
  for (size_t i = 0; ok && i < build->includes.count; i++) {
    char **include = &build->includes.items[i];
    if (!strpbrk(*include, ",'\"`$\\")) continue;
    char *target = gb_path_absolute(*include);
    free(*include);
    *include = gb_format("%s/include%zu", build->scratch.path, i);
    ok = symlink(target, *include) == 0 ||
         gb_fail(err, "cannot make %s: %s", *include, strerror(errno));
    free(target);
  }
  return ok;
}

/* Writes the source there, under the user's name and line numbers. */
static bool make_build_folder(build_folder *build, const gb_source *source, const char *head,
                              const char *text, const char *tail, gb_error *err) {
  *build = (build_folder){0};
  if (!gb_scratch_make(&build->scratch, gb_scratch_folder(), 0, err)) return false;
  gb_source_add_folders(source, &build->includes);
  build->input =
      gb_path_join(build->scratch.path, is_plain_c(source) ? "gbrun_source.c" : "gbrun_source.cu");
  build->ptx = gb_path_join(build->scratch.path, "kernel.ptx");
  build->output = gb_path_join(build->scratch.path, "output");
  gb_text whole = {0};
  gb_text_printf(&whole, "%s#line 1 \"", head);
  for (const char *c = source->path; *c; c++)
    gb_text_printf(&whole, strchr("\"\\", *c) ? "\\%c" : "%c", *c);
  gb_text_printf(&whole, "\"\n%s\n%s\n", text, tail);
  bool ok = link_includes(build, err) && gb_file_write(build->input, whole.data, whole.length, err);
  gb_text_free(&whole);
  return ok;
}

static void remove_build_folder(build_folder *build) {
  gb_scratch_remove(&build->scratch);
  gb_strings_free(&build->includes);
  free(build->input);
  free(build->ptx);
  free(build->output);
}

/* The source's options come last, where a linker wants its libraries. */
static bool run_compiler(const gb_source *source, const build_folder *build,
                         const char *const *flags, const char *input, const char *output,
                         gb_compiled *out, gb_error *err) {
  gb_strings argv = {0};
  gb_list_push(&argv, compiler_path(source));
  for (; *flags; flags++) gb_strings_add(&argv, *flags);
  if (!is_plain_c(source)) {
    gb_strings_add(&argv, "--expt-relaxed-constexpr");
    gb_list_push(&argv,
                 gb_format("-gencode=arch=compute_%s,code=%s", source->arch + 3, source->arch));
  }
  GB_EACH (include, build->includes) gb_list_push(&argv, gb_format("-I%s", *include));
  gb_strings_add(&argv, input);
  gb_strings_add(&argv, "-o");
  gb_strings_add(&argv, output);
  gb_strings_extend(&argv, &source->options);
  if (is_plain_c(source)) gb_strings_add(&argv, "-lm");
  gb_list_push(&argv, NULL);
  bool succeeded = false;
  char *temporary = gb_format("TMPDIR=%s", build->scratch.path);
  bool ok = gb_command_run_with((const char *const *)argv.items, (gb_command_options){temporary},
                                &out->log, &succeeded, err) &&
            (succeeded || gb_fail(err, "%s failed", argv.items[0]));
  gb_strings_free(&argv);
  free(temporary);
  return ok;
}

/* The PTX holds a kernel's symbol, and its probe's, as the initial values of two variables. */
static bool read_value(const gb_text *ptx, const char *variable, size_t number, gb_text *value) {
  char *start = gb_format(" gbrun_%s%zu = ", variable, number);
  const char *at = strstr(gb_text_get(ptx), start);
  if (at) gb_text_put(value, at + strlen(start), strcspn(at + strlen(start), ";"));
  free(start);
  return at;
}

static bool read_symbols(const char *path, gb_compiled *out, gb_siblings *siblings, gb_error *err) {
  gb_text ptx = {0};
  bool ok = gb_file_read(path, &ptx, err) && read_value(&ptx, "kernel", 0, &out->symbol) &&
            read_value(&ptx, "probe", 0, &out->probe);
  for (size_t i = 0; ok && i < siblings->count; i++)
    if (read_value(&ptx, "probe", i + 1, &siblings->items[i].probe))
      read_value(&ptx, "kernel", i + 1, &siblings->items[i].symbol);
  gb_text_free(&ptx);
  return ok || gb_fail(err, "nvcc's output does not name the kernel");
}

static void add_variables(gb_text *tail, const char *name, size_t number) {
  char *probe = gb_probe_name(name);
  gb_text_printf(tail,
                 "__device__ auto gbrun_kernel%zu = &%s;\n__device__ auto gbrun_probe%zu = &%s;\n",
                 number, name, number, probe);
  free(probe);
}

static bool compile_together(const gb_source *source, const char *text, gb_compiled *out,
                             gb_siblings *siblings, gb_error *err) {
  static const char *const to_ptx[] = {"-ptx", NULL}, *const to_cubin[] = {"-cubin", "-Xptxas=-v",
                                                                           NULL};
  gb_text tail = {0};
  add_variables(&tail, source->name, 0);
  for (size_t i = 0; i < siblings->count; i++) {
    gb_text_printf(&tail, "#line 1 \"gbrun sibling %zu\"\n", i);
    add_variables(&tail, siblings->items[i].name, i + 1);
  }
  build_folder build;
  gb_text_add(&out->compiler, "nvcc");
  bool ok = make_build_folder(&build, source, "", text, tail.data, err) &&
            run_compiler(source, &build, to_ptx, build.input, build.ptx, out, err) &&
            read_symbols(build.ptx, out, siblings, err) &&
            run_compiler(source, &build, to_cubin, build.ptx, build.output, out, err) &&
            gb_file_read(build.output, &out->image, err);
  remove_build_folder(&build);
  gb_text_free(&tail);
  return ok;
}

/* Siblings are found by reading, so one may be overloaded, or in a branch that is not compiled. */
static bool drop_blamed(gb_siblings *siblings, const gb_text *log) {
  size_t kept = 0, count = siblings->count;
  for (size_t i = 0; i < count; i++) {
    char *label = gb_format("gbrun sibling %zu(", i);
    if (!strstr(gb_text_get(log), label)) siblings->items[kept++] = siblings->items[i];
    free(label);
  }
  siblings->count = kept;
  return kept < count;
}

bool gb_nvcc_compile(const gb_source *source, const char *text, gb_compiled *out,
                     gb_siblings *siblings, gb_error *err) {
  while (!compile_together(source, text, out, siblings, err)) {
    if (out->symbol.length || !drop_blamed(siblings, &out->log)) return false;
    gb_compiled_free(out);
  }
  return true;
}

/* See include/launches.cuh. */
#define WRAP(name) ",--wrap=" name ",--wrap=" name "_ptsz"

static bool link_together(const gb_source *source, const gb_strings *found, gb_compiled *out,
                          gb_error *err) {
  static const char wraps[] =
      "-Xlinker=--wrap=exit,--wrap=cudaFuncSetAttribute" WRAP("__cudaLaunchKernel")
          WRAP("cudaLaunchKernel") WRAP("cudaLaunchCooperativeKernel") WRAP("cudaLaunchKernelExC");
  static const char *const for_c[] = {"-O2", "-shared", "-fPIC", NULL};
  static const char *const for_cuda[] = {"-O3", "-shared", "-Xcompiler=-fPIC", wraps, NULL};
  bool c = is_plain_c(source);
  build_folder build;
  gb_text_add(&out->compiler, c ? "cc" : "nvcc");
  char *text =
      gb_format("%s#line 1\n%s", gb_text_get(&source->defines), gb_text_get(&source->text));
  gb_text head = {0}, tail = {0};
  if (!c) gb_functions_add_text(source, found, &head, &tail);
  bool ok =
      make_build_folder(&build, source, gb_text_get(&head), text, gb_text_get(&tail), err) &&
      run_compiler(source, &build, c ? for_c : for_cuda, build.input, build.output, out, err) &&
      gb_file_read(build.output, &out->image, err);
  remove_build_folder(&build);
  gb_text_free(&head);
  gb_text_free(&tail);
  free(text);
  return ok;
}

bool gb_link_library(const gb_source *source, gb_compiled *out, gb_error *err) {
  gb_strings found = {0};
  if (!source->bare && !is_plain_c(source)) gb_functions_find(source, &found);
  bool ok;
  while (!(ok = link_together(source, &found, out, err)) &&
         gb_functions_drop_blamed(&found, gb_text_get(&out->log)))
    gb_compiled_free(out);
  gb_strings_free(&found);
  return ok;
}
