// Mistakes with device memory, and sound code that looks like them: `memory CASE...`, on a machine with two GPUs.
// It prints the status of each case. Each has a kernel of its own, by the name of its tag.
#include <algorithm>
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MUST(call)                                                                                                     \
  if (hipError_t error = (call))                                                                                       \
  printf("error %d from %s\n", error, #call), exit(3)
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)

constexpr size_t MiB = 1 << 20;
constexpr unsigned COUNT = MiB, BLOCK = 256;

struct Tensor {
  long rank;
  float *data;
  unsigned count;
};

template <class Tag> __global__ void fill(float *out, unsigned count) {
  if (unsigned item = ITEM; item < count)
    out[item] = 1; // fill's store
}

template <class Tag> __global__ void fill_tensor(Tensor out) {
  if (unsigned item = ITEM; item < out.count)
    out.data[item] = 1;
}

template <class Tag> __global__ void fill_through(float *out, unsigned last) {
  if (unsigned item = ITEM; item <= last)
    out[item] = 1;
}

template <class Tag> __global__ void fill_rows(char *out, int width) { out[int(blockIdx.x * width + threadIdx.x)] = 1; }

template <class Tag> __global__ void fill_range(float *begin, float *end) {
  if (float *at = begin + ITEM; at < end)
    *at = 1;
}

template <class Tag> __global__ void fill_from(float *out, long first) { out[first + ITEM] = 1; }

template <class Tag> __global__ void fill_if(float *out, const int *is_wanted) {
  if (*is_wanted)
    out[ITEM] = 1;
}

template <class Tag> __global__ void copy(float *out, const float *in) { out[ITEM] = in[ITEM]; }

template <class Tag> __global__ void copy_or_clear(float *out, const float *in) { out[ITEM] = in ? in[ITEM] : 0; }

template <class Tag> __global__ void reverse(float *data) {
  extern __shared__ float tile[];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

template <class Tag> __global__ void total(float *sum) { unsafeAtomicAdd(sum, 1.0f); }

__device__ float table[BLOCK];

template <class Tag> __global__ void look_up(float *out) { out[ITEM] = table[threadIdx.x]; }

static float *device(size_t bytes = 4 * MiB) {
  float *memory;
  MUST(hipMalloc(&memory, bytes));
  return memory;
}

static float *freed(size_t bytes = 4 * MiB) {
  float *memory = device(bytes);
  MUST(hipFree(memory));
  return memory;
}

// Of many buffers, the one that lies lowest is left. So nothing is mapped for a long way after it.
static float *device_before_a_gap() {
  float *all[64];
  for (float *&memory : all)
    memory = device();
  std::sort(all, std::end(all));
  for (float **other = all + 1; other < std::end(all); other++)
    MUST(hipFree(*other));
  return all[0];
}

// ROCr carves small buffers from one block, a page each.
static float *device_before_a_neighbour() {
  for (float *memory = device(4096), *next;; memory = next)
    if ((next = device(4096)) == memory + 1024)
      return memory;
}

static float *of_gpu_1() {
  MUST(hipSetDevice(1));
  float *memory = device();
  MUST(hipSetDevice(0));
  return memory;
}

static float *of_host() { return (float *)malloc(4 * MiB); }

static float *pinned() {
  float *memory;
  MUST(hipHostMalloc(&memory, 4 * MiB, hipHostMallocCoherent));
  return memory;
}

static float *registered() {
  void *memory = mmap(nullptr, 4 * MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MUST(hipHostRegister(memory, 4 * MiB, hipHostRegisterMapped));
  return (float *)memory;
}

static float *from_pool() {
  float *memory;
  MUST(hipMallocAsync((void **)&memory, 64 * MiB, nullptr));
  return memory;
}

template <class Tag> static void fill_all(float *out, unsigned count = COUNT, hipStream_t stream = nullptr) {
  fill<Tag><<<(count + BLOCK - 1) / BLOCK, BLOCK, 0, stream>>>(out, count);
}

template <class Tag> static void fill_all_of(float *data) {
  fill_tensor<Tag><<<COUNT / BLOCK, BLOCK>>>({1, data, COUNT});
}

template <class Tag> static hipGraph_t capture_fill(float *out) {
  hipStream_t stream;
  hipGraph_t graph;
  MUST(hipStreamCreate(&stream));
  MUST(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  fill_all<Tag>(out, COUNT, stream);
  MUST(hipStreamEndCapture(stream, &graph));
  return graph;
}

template <class Tag> static hipGraphExec_t graph_to_fill(float *out) {
  hipGraphExec_t runnable;
  MUST(hipGraphInstantiate(&runnable, capture_fill<Tag>(out), nullptr, nullptr, 0));
  return runnable;
}

static struct Case {
  const char *name;
  void (*run)();
} cases[64], *end_of_cases = cases;

#define CASE(name)                                                                                                     \
  struct name;                                                                                                         \
  template <class Tag> static void run_##name();                                                                       \
  static const Case case_##name = *end_of_cases++ = {#name, run_##name<name>};                                         \
  template <class Tag> static void run_##name()

// Faults.

CASE(null) { fill_all<Tag>(nullptr); }
CASE(after_free) { fill_all<Tag>(freed()); }
CASE(from_malloc) { fill_all<Tag>(of_host()); }
CASE(on_the_stack) {
  float values[BLOCK];
  fill_all<Tag>(values, BLOCK);
}
CASE(other_gpu) { fill_all<Tag>(of_gpu_1()); }
CASE(null_in_struct) { fill_all_of<Tag>(nullptr); }
CASE(after_free_in_struct) { fill_all_of<Tag>(freed()); }
CASE(from_malloc_in_struct) { fill_all_of<Tag>(of_host()); }
CASE(other_gpu_in_struct) { fill_all_of<Tag>(of_gpu_1()); }
CASE(count_in_bytes) { fill_all<Tag>(device_before_a_gap(), COUNT * sizeof(float)); }
CASE(index_overflow) {
  char *rows = (char *)device(3072 * MiB);
  fill_rows<Tag><<<3072, BLOCK>>>(rows, MiB);
}
CASE(off_by_one) { fill_through<Tag><<<COUNT / BLOCK + 1, BLOCK>>>(device(), COUNT); }
CASE(null_in_graph) {
  if (!hipGraphLaunch(graph_to_fill<Tag>(nullptr), nullptr))
    abort();
}

// Faults that follow sound launches of the same kernel.

CASE(null_at_last) {
  float *memory = device();
  for (int launch = 1; launch <= 10000; launch++)
    fill_all<Tag>(launch < 10000 ? memory : nullptr, BLOCK - launch % 100);
}
CASE(freed_between_launches) {
  float *memory = device();
  fill_all<Tag>(memory), fill_all<Tag>(memory);
  MUST(hipGetLastError());
  MUST(hipFree(memory));
  fill_all<Tag>(memory);
}
CASE(freed_between_graph_launches) {
  float *memory = device();
  hipGraphExec_t graph = graph_to_fill<Tag>(memory);
  MUST(hipGraphLaunch(graph, nullptr));
  MUST(hipGraphLaunch(graph, nullptr));
  MUST(hipFree(memory));
  if (!hipGraphLaunch(graph, nullptr))
    abort();
}
CASE(null_after_graph_update) {
  float *memory = device();
  hipGraphExec_t runnable = graph_to_fill<Tag>(memory);
  MUST(hipGraphLaunch(runnable, nullptr));
  MUST(hipGraphLaunch(runnable, nullptr));
  MUST(hipDeviceSynchronize());
  hipGraphNode_t failed;
  hipGraphExecUpdateResult result;
  MUST(hipGraphExecUpdate(runnable, capture_fill<Tag>(nullptr), &failed, &result));
  if (!hipGraphLaunch(runnable, nullptr))
    abort();
}

// Mistakes that do not fault.

CASE(write_past_end) { fill_all<Tag>(device(1000), BLOCK); }
CASE(read_past_end) { copy<Tag><<<1, BLOCK>>>(device(), device(1000)); }
CASE(into_neighbour) { fill_all<Tag>(device_before_a_neighbour(), 2048); }
CASE(freed_fragment) {
  device(4096);
  fill_all<Tag>(freed(4096), 1024);
}
CASE(past_lds) { reverse<Tag><<<1, 1024, 1024>>>(device()); }
CASE(fine_grained_atomic) { total<Tag><<<1, BLOCK>>>(pinned()); }
CASE(registered_host_address) { fill_all<Tag>(registered()); }
CASE(after_free_async) {
  float *memory = from_pool();
  fill_all<Tag>(memory);
  MUST(hipFreeAsync(memory, nullptr));
  fill_all<Tag>(memory);
}
// HIP 6 gives the memory back at the wait, and so this one faults there. HIP 7 keeps its addresses.
CASE(after_free_async_and_wait) {
  float *memory = from_pool();
  MUST(hipFreeAsync(memory, nullptr));
  MUST(hipDeviceSynchronize());
  fill_all<Tag>(memory);
}
CASE(past_end_again_and_again) {
  float *memory = device(1000);
  for (int launch = 0; launch < 200; launch++)
    fill_all<Tag>(memory, 251 + launch % 20);
}

// Sound.

CASE(optional_null) { copy_or_clear<Tag><<<4, BLOCK>>>(device(), nullptr); }
CASE(end_pointer) {
  float *memory = device();
  fill_range<Tag><<<COUNT / BLOCK + 1, BLOCK>>>(memory, memory + COUNT);
}
CASE(biased_base) { fill_from<Tag><<<COUNT / BLOCK, BLOCK>>>(device() - (1L << 32), 1L << 32); }
CASE(guard_in_memory) {
  int *is_wanted = (int *)pinned();
  *is_wanted = 0;
  fill_if<Tag><<<4, BLOCK>>>(nullptr, is_wanted);
}
CASE(whole_lds) { reverse<Tag><<<1, 1024, 4096>>>(device()); }
CASE(coarse_grained_atomic) { total<Tag><<<1, BLOCK>>>(device()); }
CASE(pooled) { fill_all<Tag>(from_pool(), 16 * COUNT); }
CASE(pooled_again_and_again) {
  hipStream_t stream;
  MUST(hipStreamCreate(&stream));
  for (unsigned count : {COUNT, COUNT / 2, 4 * COUNT, COUNT / 4}) {
    float *memory;
    MUST(hipMallocAsync((void **)&memory, count * sizeof *memory, stream));
    fill_all<Tag>(memory, count, stream);
    MUST(hipFreeAsync(memory, stream));
  }
  // This may get the addresses that the pool has given back.
  MUST(hipDeviceSynchronize());
  fill_all<Tag>(device());
}
CASE(managed) {
  float *memory;
  MUST(hipMallocManaged(&memory, 4 * MiB));
  fill_all<Tag>(memory);
}
CASE(pinned_host) { fill_all<Tag>(pinned()); }
CASE(registered_device_address) {
  void *memory;
  MUST(hipHostGetDevicePointer(&memory, registered(), 0));
  fill_all<Tag>((float *)memory);
}
CASE(peer) {
  float *memory = of_gpu_1();
  MUST(hipDeviceEnablePeerAccess(1, 0));
  fill_all<Tag>(memory);
}
CASE(variable) {
  void *memory;
  MUST(hipGetSymbolAddress(&memory, HIP_SYMBOL(table)));
  fill_all<Tag>((float *)memory, BLOCK);
  look_up<Tag><<<4, BLOCK>>>(device());
}
CASE(in_graph) { MUST(hipGraphLaunch(graph_to_fill<Tag>(device()), nullptr)); }
CASE(fills_and_copies) {
  char *memory = (char *)device(), *small = (char *)device(1001);
  MUST(hipMemset(memory, 1, 4 * MiB));
  MUST(hipMemset(small, 1, 1001));
  MUST(hipMemcpy(memory + 4 * MiB - 1001, small, 1001, hipMemcpyDeviceToDevice));
  MUST(hipMemcpy2D(small, 143, memory, 256, 143, 7, hipMemcpyDeviceToDevice));
  MUST(hipMemset2D(small, 143, 2, 143, 7));
}
CASE(repeated_among_frees) {
  float *memory = device();
  for (int launch = 0; launch < 100; launch++)
    fill_all<Tag>(memory, COUNT - launch % 10), freed();
}

int main(int count, char **words) {
  alarm(600);
  for (char **word = words + 1; word < words + count; word++) {
    Case *found = cases;
    while (strcmp(found->name, *word))
      found++;
    found->run();
    printf("%s=%d\n", *word, hipGetLastError());
    MUST(hipDeviceSynchronize());
  }
  puts("done");
}
