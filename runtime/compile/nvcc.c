/* The compilers that run as programs: nvcc, and cc for a plain C library. */
#include "runtime/compile/compiler.h"
#include "runtime/core/command.h"
#include "runtime/core/files.h"
#include "runtime/core/hash.h"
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
  char *folder, *input, *ptx, *output;
  gb_strings includes;
} workplace;

/* nvcc splits a path at commas and gives it to a shell, so an awkward folder goes by a link. */
static bool link_includes(workplace *work, gb_error *err) {
  bool ok = true;
  for (size_t i = 0; ok && i < work->includes.count; i++) {
    char **include = &work->includes.items[i];
    if (!strpbrk(*include, ",'\"`$\\")) continue;
    char *target = gb_path_absolute(*include);
    free(*include);
    *include = gb_format("%s/include%zu", work->folder, i);
    ok = symlink(target, *include) == 0 ||
         gb_fail(err, "cannot make %s: %s", *include, strerror(errno));
    free(target);
  }
  return ok;
}

/* Writes the source there, under the user's name and line numbers. */
static bool open_workplace(workplace *work, const gb_source *source, const char *text,
                           const char *tail, gb_error *err) {
  *work = (workplace){gb_path_join(gb_scratch_folder(), "gbrun-XXXXXX")};
  gb_source_add_folders(source, &work->includes);
  bool made = mkdtemp(work->folder) ||
              gb_fail(err, "cannot make a folder in %s: %s", gb_scratch_folder(), strerror(errno));
  work->input =
      gb_path_join(work->folder, is_plain_c(source) ? "gbrun_source.c" : "gbrun_source.cu");
  work->ptx = gb_path_join(work->folder, "kernel.ptx");
  work->output = gb_path_join(work->folder, "output");
  gb_text whole = {0};
  gb_text_add(&whole, "#line 1 \"");
  for (const char *c = source->path; *c; c++)
    gb_text_printf(&whole, strchr("\"\\", *c) ? "\\%c" : "%c", *c);
  gb_text_printf(&whole, "\"\n%s\n%s\n", text, tail);
  bool ok =
      made && link_includes(work, err) && gb_file_write(work->input, whole.data, whole.length, err);
  gb_text_free(&whole);
  return ok;
}

static void close_workplace(workplace *work) {
  for (size_t i = 0; i < work->includes.count; i++)
    if (gb_starts_with(work->includes.items[i], work->folder)) unlink(work->includes.items[i]);
  gb_strings_free(&work->includes);
  char *paths[] = {work->input, work->ptx, work->output, work->folder};
  for (size_t i = 0; i < GB_COUNT(paths); i++) {
    remove(paths[i]);
    free(paths[i]);
  }
}

/* The source's options come last, where a linker wants its libraries. */
static bool run_compiler(const gb_source *source, const workplace *work, const char *const *flags,
                         const char *input, const char *output, gb_compiled *out, gb_error *err) {
  gb_strings argv = {0};
  gb_list_push(&argv, compiler_path(source));
  for (; *flags; flags++) gb_strings_add(&argv, *flags);
  if (!is_plain_c(source)) {
    gb_strings_add(&argv, "--expt-relaxed-constexpr");
    gb_list_push(&argv,
                 gb_format("-gencode=arch=compute_%s,code=%s", source->arch + 3, source->arch));
  }
  for (size_t i = 0; i < work->includes.count; i++)
    gb_list_push(&argv, gb_format("-I%s", work->includes.items[i]));
  gb_strings_add(&argv, input);
  gb_strings_add(&argv, "-o");
  gb_strings_add(&argv, output);
  for (size_t i = 0; i < source->options.count; i++)
    gb_strings_add(&argv, source->options.items[i]);
  if (is_plain_c(source)) gb_strings_add(&argv, "-lm");
  gb_list_push(&argv, NULL);
  bool succeeded = false;
  bool ok = gb_command_run((const char *const *)argv.items, &out->log, &succeeded, err) &&
            (succeeded || gb_fail(err, "%s failed", argv.items[0]));
  gb_strings_free(&argv);
  return ok;
}

/* The PTX holds the kernel's symbol as the initial value of gbrun_kernel, and the probe as an
 * entry. */
static bool read_symbols(const char *path, gb_compiled *out, gb_error *err) {
  gb_text ptx = {0};
  const char *kernel = gb_file_read(path, &ptx, err) ? strstr(ptx.data, " gbrun_kernel = ") : NULL;
  const char *probe = kernel ? strstr(ptx.data, "_Z11gbrun_probe") : NULL;
  if (probe) {
    kernel += strlen(" gbrun_kernel = ");
    gb_text_put(&out->symbol, kernel, strcspn(kernel, ";"));
    gb_text_put(&out->probe, probe, strcspn(probe, "( \n"));
  }
  gb_text_free(&ptx);
  return probe || gb_fail(err, "nvcc's output does not name the kernel");
}

bool gb_nvcc_compile(const gb_source *source, const char *text, gb_compiled *out, gb_error *err) {
  static const char *const to_ptx[] = {"-ptx", NULL}, *const to_cubin[] = {"-cubin", "-Xptxas=-v",
                                                                           NULL};
  char *probe = gb_source_probe_name(source);
  char *tail = gb_format("__device__ auto gbrun_kernel = &%s;\ntemplate __global__ void %s();",
                         source->name, probe);
  workplace work;
  gb_text_add(&out->compiler, "nvcc");
  bool ok = open_workplace(&work, source, text, tail, err) &&
            run_compiler(source, &work, to_ptx, work.input, work.ptx, out, err) &&
            read_symbols(work.ptx, out, err) &&
            run_compiler(source, &work, to_cubin, work.ptx, work.output, out, err) &&
            gb_file_read(work.output, &out->image, err);
  close_workplace(&work);
  free(tail);
  free(probe);
  return ok;
}

bool gb_link_library(const gb_source *source, gb_compiled *out, gb_error *err) {
  static const char *const for_c[] = {"-O2", "-shared", "-fPIC", NULL}, *const for_cuda[] = {
                                                                            "-O3", "-shared",
                                                                            "-Xcompiler=-fPIC",
                                                                            NULL};
  /* The static runtime that nvcc links in hides cudaGetLastError. */
  static const char last_error[] =
      "extern \"C\" const char *gbrun_last_error() { cudaError_t e = cudaGetLastError(); return e "
      "? cudaGetErrorString(e) : nullptr; }";
  bool c = is_plain_c(source);
  workplace work;
  gb_text_add(&out->compiler, c ? "cc" : "nvcc");
  char *text =
      gb_format("%s#line 1\n%s", gb_text_get(&source->defines), gb_text_get(&source->text));
  bool ok = open_workplace(&work, source, text, c ? "" : last_error, err) &&
            run_compiler(source, &work, c ? for_c : for_cuda, work.input, work.output, out, err) &&
            gb_file_read(work.output, &out->image, err);
  close_workplace(&work);
  free(text);
  return ok;
}
