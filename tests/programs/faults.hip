// `faults MISTAKE` makes a mistake that no check can see before the dispatch, and has the simulated driver report what
// a GPU would. It prints the address.
#include <dlfcn.h>
#include <hip/hip_runtime.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MUST(call)                                                                                                     \
  if (hipError_t error = (call)) {                                                                                     \
    printf("error %d from %s\n", error, #call);                                                                        \
    return 3;                                                                                                          \
  }

struct Table {
  long rows;
  float *values;
};

__global__ void fill(float *out) { out[threadIdx.x] = 1; }
__global__ void scatter(const int *index, Table table) { table.values[index[threadIdx.x]] = table.rows; }
__global__ void chase(float **pointers) { *pointers[threadIdx.x] = 1; }

__global__ void report(const int *is_wanted, float *optional) {
  if (*is_wanted)
    *optional = 1;
}

__global__ void insist(const int *value) {
  if (!*value)
    __builtin_trap();
}

template <class... Arguments> static void driver(const char *control, Arguments... arguments) {
  ((void (*)(Arguments...))dlsym(RTLD_DEFAULT, control))(arguments...);
}

static void fault_at(const void *address) {
  const uint32_t gpu = 0, not_present = 1;
  printf("%#lx\n", (uintptr_t)address);
  fflush(stdout);
  driver("simulated_driver_fault_next_dispatch", gpu, address, not_present);
}

int main(int, char **words) {
  const size_t count = 1 << 20;
  auto is = [&](const char *mistake) { return !strcmp(words[1], mistake); };
  float *values;
  int *numbers;
  alarm(600);
  MUST(hipMalloc(&numbers, 1024));
  MUST(hipMalloc(&values, count * sizeof *values));
  fill<<<1, 64>>>(values);
  MUST(hipDeviceSynchronize());
  driver("simulated_driver_hold", true);
  if (is("freed")) {
    // `hipFree` would wait for the kernel. A library that gives the memory back to ROCr does not.
    fill<<<2, 64>>>(values);
    MUST(hipError_t(((int (*)(void *))dlsym(RTLD_DEFAULT, "hsa_amd_memory_pool_free"))(values)));
    report<<<1, 1>>>(numbers, nullptr);
    fault_at(values);
  } else if (is("overrun")) {
    scatter<<<1, 64>>>(numbers, Table{1, values});
    fault_at(values + count + 100);
  } else if (is("null")) {
    report<<<1, 1>>>(numbers, nullptr);
    fault_at(nullptr);
  } else if (is("wild")) {
    chase<<<1, 64>>>((float **)numbers);
    fault_at((void *)0x123456789abc);
  } else if (is("trap")) {
    insist<<<1, 1>>>(numbers);
    driver("simulated_driver_fail_next_dispatch", uint64_t(1) << 31);
  }
  driver("simulated_driver_hold", false);
  MUST(hipDeviceSynchronize());
  puts("done");
}
