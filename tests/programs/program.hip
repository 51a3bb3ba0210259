// An ordinary HIP program: `program sound`, `lds`, `handled`, `empty` or `module OBJECT`.
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MUST(call)                                                                                                     \
  if (hipError_t error = (call)) {                                                                                     \
    printf("error %d from %s\n", error, #call);                                                                        \
    return 3;                                                                                                          \
  }

namespace demo {
template <class T> __global__ void staged(T *data, int count) {
  __shared__ T fixed[8192];
  extern __shared__ int dynamic[];
  fixed[threadIdx.x * count] = data[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = fixed[count] + dynamic[threadIdx.x];
}

__global__ void with_services(int size) {
  void *memory = malloc(size);
  printf("%p\n", memory);
  free(memory);
}
} // namespace demo

// The memory calls run HIP's helper kernels, and the launches outrun the GPU until its queue is full.
static int sound(float *data) {
  hipStream_t stream;
  float host[256] = {};
  MUST(hipStreamCreate(&stream));
  MUST(hipMemset(data, 1, 1001));
  MUST(hipMemcpy(data + 512, data, 1000, hipMemcpyDeviceToDevice));
  MUST(hipMemcpy2D(data + 1024, 128, data, 64, 33, 7, hipMemcpyDeviceToDevice));
  MUST(hipMemset2DAsync(data, 128, 2, 33, 5, stream));
  MUST(hipMemcpy(data, host, sizeof host, hipMemcpyHostToDevice));
  demo::staged<<<dim3(2, 3, 4), dim3(8, 4, 2), 1024>>>(data, 1);
  demo::with_services<<<1, 1>>>(8);
  int count = 1;
  void *arguments[] = {&data, &count};
  MUST(hipLaunchCooperativeKernel((void *)demo::staged<float>, 2, 64, arguments, 256, stream));
  hipGraph_t graph;
  hipGraphExec_t runnable;
  MUST(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  demo::staged<<<4, 64, 256, stream>>>(data, 1);
  MUST(hipMemsetAsync(data, 0, 100, stream));
  MUST(hipStreamEndCapture(stream, &graph));
  MUST(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
  MUST(hipGraphLaunch(runnable, stream));
  for (int launch = 0; launch < 10000; launch++)
    demo::staged<<<4, 64, 256, stream>>>(data, launch % 128);
  return hipStreamSynchronize(stream);
}

static int from_module(const char *path, float *data) {
  hipModule_t module;
  hipFunction_t saxpy;
  float a = 2;
  unsigned count = 100;
  void *arguments[] = {&a, &data, &data, &count};
  MUST(hipModuleLoad(&module, path));
  MUST(hipModuleGetFunction(&saxpy, module, "saxpy"));
  MUST(hipModuleLaunchKernel(saxpy, 5, 3, 1, 32, 2, 1, 512, nullptr, arguments, nullptr));
  MUST(hipDeviceSynchronize());
  return hipModuleUnload(module);
}

int main(int, char **words) {
  float *data;
  alarm(600);
  MUST(hipMalloc(&data, 1 << 20));
  if (!strcmp(words[1], "sound"))
    MUST(hipError_t(sound(data)));
  if (!strcmp(words[1], "module") && from_module(words[2], data))
    return 3;
  // HIP 6.3 holds the fixed and the dynamic LDS against the limit each on its own.
  if (!strcmp(words[1], "lds") || !strcmp(words[1], "handled"))
    demo::staged<<<1, 64, 40000>>>(data, 1);
  if (!strcmp(words[1], "handled") && hipGetLastError() == hipSuccess)
    return 4;
  if (!strcmp(words[1], "empty"))
    demo::staged<<<0, 64>>>(data, 1);
  MUST(hipDeviceSynchronize());
  puts("done");
}
