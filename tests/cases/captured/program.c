/* A program that knows nothing of gbrun. It takes its tensors from one pool, as frameworks do.
 *
 *   program CUBIN SEED SCENE...
 */
#include "types.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POOL_FLOATS = 1 << 14, N = 1000, LARGE = 140000, HUGE = 600000 };

static void *driver;
static CUmodule module;
static CUstream stream;
static float *pool;
static size_t used;

static void *find(const char *name, int version) {
  void *function = NULL;
  ((PFN_cuGetProcAddress_v12000)dlsym(driver, "cuGetProcAddress_v2"))(name, &function, version, 0,
                                                                      NULL);
  return function;
}

#define CU(name, version, ...)                                             \
  if (((PFN_cu##name##_v##version)find("cu" #name, version))(__VA_ARGS__)) \
  exit(fputs("cu" #name " failed\n", stderr) + 70)

static void *put(void *to, const void *from, size_t bytes) {
  CU(MemcpyHtoDAsync, 3020, (CUdeviceptr)to, from, bytes, stream);
  return to;
}

/* Tensors lie end to end, or with a little between them. */
static float *take(size_t floats) {
  float *taken = pool + used;
  used += (floats + 3) / 4 * 4 + 64 * (size_t)(lrand48() % 2);
  return taken;
}

static void set_variable(const char *name, const void *value) {
  CUdeviceptr address;
  size_t bytes;
  CU(ModuleGetGlobal, 3020, &address, &bytes, module, name);
  put((void *)address, value, bytes); // NOLINT(performance-no-int-to-ptr)
}

static void launch(const char *name, unsigned blocks, void **params) {
  CUfunction function;
  CU(ModuleGetFunction, 2000, &function, module, name);
  CU(LaunchKernelEx, 11060, &(CUlaunchConfig){blocks, 1, 1, 64, 1, 1, 0, stream}, function, params,
     NULL);
}

#define LAUNCH(...) launch(name, 4, (void *[]){__VA_ARGS__})
#define IS(scene) (strcmp(name, scene) == 0)

static void play_plain(const char *name, float *x, float *out) {
  int n = N;
  if (IS("scale")) LAUNCH(&x, &out, &n, &(float){2.5F});
  if (IS("in_place")) LAUNCH(&x, &n);
  if (IS("largest") || IS("wavering") || IS("by_initial_values")) LAUNCH(&x, &out, &n);
  if (IS("interleaved")) LAUNCH(&x, &(float *){x + 16}, &out, &(int){20});
  if (IS("by_range")) LAUNCH(&x, &(float *){x + N}, &out);
  if (IS("with_halo")) LAUNCH(&(float *){x + 1}, &out, &(int){N - 2});
  if (IS("optional")) LAUNCH(&x, &(float *){NULL}, &out, &n, &(bool){true});
  if (IS("hidden_address")) LAUNCH(&(uint64_t){~(uintptr_t)x}, &out, &n);
  if (IS("of_the_clock") || IS("idle") || IS("stalls_alone")) LAUNCH(&out);
}

static void play_indirect(const char *name, float *x, float *out) {
  float *y = take(N);
  int n = N;
  if (IS("by_struct")) LAUNCH(&(operands){20, 50, x, {take(N), y}, out});
  if (IS("masked")) LAUNCH(&x, &y, &out, &n);
  if (IS("by_table")) LAUNCH(&(void *){put(take(6), (float *[]){x, y, out}, 24)}, &n);
  if (IS("by_constants")) {
    set_variable("weights", (float[]){1.5F, -2.1F, 0.3F, 4.7F});
    set_variable("bias", &y);
    LAUNCH(&x, &out, &n);
  }
  if (IS("counts")) {
    set_variable("total", &(int){40});
    LAUNCH(&(void *){put(y, &(int){2}, sizeof(int))});
  }
  if (IS("gather")) {
    uint32_t ids[] = {7, 999, 3, 500, 0, 0};
    LAUNCH(&x, &(void *){put(y, ids, sizeof ids)}, &out, &(int){6});
  }
  if (IS("from_host")) {
    float *pinned;
    CU(MemHostAlloc, 2020, (void **)&pinned, sizeof(float[N]), CU_MEMHOSTALLOC_DEVICEMAP);
    for (int i = 0; i < N; i++) pinned[i] = (float)i;
    LAUNCH(&pinned, &out, &n);
  }
}

static void play(const char *name) {
  float *x = take(N), *out = take(N);
  play_plain(name, x, out);
  play_indirect(name, x, out);
  if (IS("rewrite")) {
    launch("mine", 4, (void *[]){&x, &out, &(int){N}, &(float){3}});
    launch("scale", 4, (void *[]){&x, &out, &(int){N}, &(float){3}});
  }
  if (IS("neighbours")) {
    static float ramp[1152];
    CU(MemAlloc, 3020, (CUdeviceptr *)&x, sizeof ramp);
    CU(MemAlloc, 3020, (CUdeviceptr *)&out, sizeof ramp);
    for (int i = 0; i < N; i++) ramp[i] = 0.37F * (float)i;
    put(x, ramp, sizeof ramp);
    play_plain("scale", x, out);
  }
  if (IS("large") || IS("huge")) {
    static float ramp[HUGE];
    int n = IS("large") ? LARGE : HUGE;
    CU(MemAlloc, 3020, (CUdeviceptr *)&x, 2 * sizeof(float) * (size_t)n);
    for (int i = 0; i < n; i++) ramp[i] = (float)i;
    put(x, ramp, sizeof(float) * (size_t)n);
    launch("scale", 4, (void *[]){&x, &(float *){x + n}, &n, &(float){3}});
  }
  /* Two kinds of work with one shape, and a third with another. */
  for (int step = 1; IS("lasting") && step <= 30; step++) {
    uint64_t nanoseconds = step % 3 == 0 ? 50000 : step % 3 == 1 ? 10000 : 20000;
    launch(name, step % 3 == 2 ? 2 : 1, (void *[]){&nanoseconds, &step, &x, &out});
  }
  for (int step = 1; IS("growing") && step <= 200; step++)
    launch("lasting", 1, (void *[]){&(uint64_t){1000 * (uint64_t)step}, &step, &x, &out});
  for (int step = 1; IS("one_unlike") && step <= 10; step++)
    launch("lasting", 1, (void *[]){&(uint64_t){step == 10 ? 90000 : 5000}, &step, &x, &out});
  if (IS("graph")) {
    CUgraph graph;
    CU(StreamBeginCapture, 10010, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    play_plain("in_place", x, out);
    CU(StreamEndCapture, 10000, stream, &graph);
    CUgraphExec executable;
    CU(GraphInstantiateWithFlags, 11040, &executable, graph, 0);
    CU(GraphLaunch, 10000, executable, stream);
  }
}

static CUmodule load(const char *path) {
  static char cubin[1 << 20];
  CUmodule loaded;
  FILE *file = fopen(path, "rb");
  if (!file || !fread(cubin, 1, sizeof cubin, file)) exit(1);
  fclose(file);
  CU(ModuleLoadDataEx, 2010, &loaded, cubin, 0, NULL, NULL);
  return loaded;
}

static void start(const char *path) {
  static float noise[POOL_FLOATS];
  CUcontext context;
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  ((PFN_cuInit_v2000)dlsym(driver, "cuInit"))(0);
  CU(DevicePrimaryCtxRetain, 7000, &context, 0);
  CU(CtxPushCurrent, 4000, context);
  CU(StreamCreate, 2000, &stream, 0);
  module = load(path);
  if (getenv("ALSO_LOAD")) load(getenv("ALSO_LOAD"));
  CU(MemAlloc, 3020, (CUdeviceptr *)&pool, sizeof noise);
  for (int i = 0; i < POOL_FLOATS; i++) noise[i] = (float)(2 * drand48() - 1);
  put(pool, noise, sizeof noise);
}

int main(int argc, char **argv) {
  srand48(strtol(argv[2], NULL, 10));
  start(argv[1]);
  for (int i = 3; i < argc; i++) {
    used = 4 * (size_t)(lrand48() % 2000);
    play(argv[i]);
  }
  CU(CtxSynchronize, 2000);
  return 0;
}
