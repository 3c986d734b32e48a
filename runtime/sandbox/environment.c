/* The environment variables of confined code. */
#include "runtime/sandbox/parts.h"

#include <fnmatch.h>
#include <unistd.h>

static const char needed[] =
    "@(PATH|HOME|TMPDIR|PWD|TZ|LANG|LC_*|LD_LIBRARY_PATH|LIBRARY_PATH|CPATH|CC|CXX|MAX_JOBS"
    "|PYTHON*|PYENV_*|VIRTUAL_ENV|CONDA_PREFIX|PIP_PREFIX|OMP_*|MKL_*|GBRUN_*|ASAN_OPTIONS"
    "|CUDA_*|NVIDIA_*|NVCC_*|CUBLAS_*|CUDNN_*|CUTLASS_DIR|FLASHINFER_TRACE_DIR"
    "|TORCH*|PYTORCH_*|TRITON_*|CUPY_*|JAX_*|XLA_*)",
                  secret[] = "*@(KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL|URL|_MPS_)*";

/* Each is a list of folders that programs or data are read from. */
static const char *const folder_lists[] = {
    "PATH",        "LD_LIBRARY_PATH", "LIBRARY_PATH",        "CPATH",
    "CUDA_HOME",   "CUDA_PATH",       "GBRUN_CUDA_ROOTS",    "CONDA_PREFIX",
    "VIRTUAL_ENV", "CUTLASS_DIR",     "FLASHINFER_TRACE_DIR"};

static const struct {
  const char *name, *folder;
} homes[] = {{"HOME", "."},
             {"TMPDIR", "."},
             {"XDG_CACHE_HOME", ".cache"},
             {"CUDA_CACHE_PATH", ".cache/cuda"},
             {"CUPY_CACHE_DIR", ".cache/cupy"},
             {"TRITON_HOME", "."},
             {"TRITON_CACHE_DIR", ".cache/triton"},
             {"TORCH_EXTENSIONS_DIR", ".cache/extensions"},
             {"TORCHINDUCTOR_CACHE_DIR", ".cache/inductor"}};

/* /proc/self/environ shows the strings that the process started with, so they are overwritten. */
void gb_sandbox_clean_environment(void) {
  char **kept = environ;
  for (char **entry = environ; *entry; entry++) {
    char *name = gb_strndup(*entry, strcspn(*entry, "="));
    if (!fnmatch(needed, name, FNM_EXTMATCH) && fnmatch(secret, name, FNM_EXTMATCH))
      *kept++ = *entry;
    else
      explicit_bzero(*entry, strlen(*entry));
    free(name);
  }
  *kept = NULL;
  /* A pool of compilers would need /dev/shm. */
  setenv("TORCHINDUCTOR_COMPILE_THREADS", "1", true);
}

void gb_sandbox_move_home(const char *home) {
  for (size_t i = 0; i < GB_COUNT(homes); i++) {
    char *path = homes[i].folder[1] ? gb_path_join(home, homes[i].folder) : gb_strdup(home);
    setenv(homes[i].name, path, true);
    free(path);
  }
}

void gb_add_folders_of_environment(gb_strings *folders) {
  gb_strings named = {0};
  for (size_t i = 0; i < GB_COUNT(folder_lists); i++) {
    const char *list = getenv(folder_lists[i]);
    if (list) gb_strings_split(&named, list, ':');
  }
  gb_strings_add(&named, GB_TOOLKIT_ROOT);
  GB_EACH (folder, named)
    if (**folder == '/') gb_strings_add(folders, *folder);
  gb_strings_free(&named);
}
