// A sound launch and one with too large a block, of `saxpy` in the file `object`. `HIP(name)` gives a function of HIP.
// It declares what it calls, since not every HIP that the tests use has headers.
#include <assert.h>
#include <stdio.h>

int hipMalloc(void **memory, size_t bytes);
int hipModuleLoad(void **module, const char *path);
int hipModuleGetFunction(void **function, void *module, const char *name);
int hipModuleLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                          unsigned block_z, unsigned lds, void *stream, void **arguments, void **extra);
int hipDeviceSynchronize(void);

static void *kernel, *memory;

static void load(void) {
  void *module;
  assert(!HIP(hipMalloc)(&memory, 4096));
  assert(!HIP(hipModuleLoad)(&module, "object"));
  assert(!HIP(hipModuleGetFunction)(&kernel, module, "saxpy"));
}

static void launch_twice(void) {
  void *arguments[] = {&memory, &memory, &memory, &memory, &memory, &memory};
  for (unsigned block = 64; block <= 2048; block *= 32) {
    int status = HIP(hipModuleLaunchKernel)(kernel, 1, 1, 1, block, 1, 1, 0, 0, arguments, 0);
    printf("%u %s\n", block, status ? "failed" : "ran");
  }
  assert(!HIP(hipDeviceSynchronize)());
  fflush(stdout);
}
