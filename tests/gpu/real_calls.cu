// Work that a timer can misjudge: a graph with a loop, calls that overlap, and memory from the
// driver.
#include <cstdint>

static __device__ void spin_for(uint64_t nanoseconds) {
  uint64_t start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

static __device__ int turns_done;

static __global__ void turn(cudaGraphConditionalHandle loop, int turns) {
  spin_for(20000);
  turns_done = (turns_done + 1) % turns;
  cudaGraphSetConditional(loop, turns_done != 0);
}

extern "C" cudaGraphExec_t make_loop(int turns) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t made = nullptr;
  cudaStream_t stream;
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  cudaGraphCreate(&graph, 0);
  cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
#if CUDART_VERSION >= 13000
  cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
#else
  cudaGraphAddNode(&node, graph, nullptr, 0, &loop);
#endif
  cudaStreamCreate(&stream);
  cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                cudaStreamCaptureModeRelaxed);
  turn<<<1, 1, 0, stream>>>(loop.conditional.handle, turns);
  cudaStreamEndCapture(stream, nullptr);
  cudaGraphInstantiate(&made, graph, 0);
  return made;
}

extern "C" int run_loop(cudaGraphExec_t loop, cudaStream_t stream) {
  return cudaGraphLaunch(loop, stream);
}

static __global__ void lets_the_next_start() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  spin_for(20000);
}

extern "C" void overlap(int launches, cudaStream_t stream) {
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {1, 1, 0, stream, &early, 1};
  for (int i = 0; i < launches; i++) cudaLaunchKernelEx(&config, lets_the_next_start);
}

extern "C" void allocate_twice(int bytes, int in_order, cudaStream_t stream) {
  for (int i = 0; i < 2; i++) {
    void *memory;
    in_order ? cudaMallocAsync(&memory, bytes, stream) : cudaMalloc(&memory, bytes);
    cudaMemsetAsync(memory, 0, bytes, stream);
    in_order ? cudaFreeAsync(memory, stream) : cudaFree(memory);
  }
}
