// Wraps a launch, as a preloaded profiler does. It finds HIP's function by a handle if the variable HIP_LIBRARY is set.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int hipModuleLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                          unsigned block_z, unsigned lds, void *stream, void **arguments, void **extra) {
  void *handle = getenv("HIP_LIBRARY") ? dlopen(getenv("HIP_LIBRARY"), RTLD_NOW) : RTLD_NEXT;
  typeof(&hipModuleLaunchKernel) next = dlsym(handle, "hipModuleLaunchKernel");
  printf("profiled %u\n", block_x);
  return next(function, x, y, z, block_x, block_y, block_z, lds, stream, arguments, extra);
}
