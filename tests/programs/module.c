// Launches a kernel through HIP's module calls: `module OBJECT KERNEL WORK_ITEMS BLOCK DYNAMIC_LDS [MODULES]`.
// It declares what it calls, since not every HIP that the tests use has headers.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int hipMalloc(void **memory, size_t bytes);
int hipModuleLoad(void **module, const char *path);
int hipModuleGetFunction(void **function, void *module, const char *name);
int hipDeviceSynchronize(void);
// hipExtModuleLaunchKernel, which counts work-items.
int launch(void *function, uint32_t x, uint32_t y, uint32_t z, uint32_t block_x, uint32_t block_y, uint32_t block_z,
           size_t lds, void *stream, void **arguments, void **extra, void *start, void *stop, uint32_t flags) __asm__(
    "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j");

#define MUST(call)                                                                                                     \
  do {                                                                                                                 \
    int error_ = (call);                                                                                               \
    if (error_) {                                                                                                      \
      printf("error %d from %s\n", error_, #call);                                                                     \
      return 3;                                                                                                        \
    }                                                                                                                  \
  } while (0)

int main(int count, char **words) {
  void *value[2] = {0}, *arguments[8], *module, *function;
  alarm(600);
  MUST(hipMalloc(value, 1 << 20));
  for (int index = 0; index < 8; index++)
    arguments[index] = value;
  for (int left = count > 6 ? atoi(words[6]) : 1; left; left--) {
    MUST(hipModuleLoad(&module, words[1]));
    MUST(hipModuleGetFunction(&function, module, words[2]));
    MUST(launch(function, atoi(words[3]), 1, 1, atoi(words[4]), 1, 1, atoi(words[5]), 0, arguments, 0, 0, 0, 0));
  }
  MUST(hipDeviceSynchronize());
  puts("done");
}
