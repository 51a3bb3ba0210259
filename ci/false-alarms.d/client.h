// What the clients share. No kernel runs over the simulated driver, so none of them looks at a result.
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

// Every library's status of success is zero.
#define MUST(call)                                                                                                     \
  do {                                                                                                                 \
    int status = (call);                                                                                               \
    if (status) {                                                                                                      \
      fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, status);                                       \
      exit(1);                                                                                                         \
    }                                                                                                                  \
  } while (0)

#define COUNT(array) (sizeof(array) / sizeof *(array))

// Large enough for any operand of the clients.
static inline void *on_device(void) {
  void *memory;
  MUST(hipMalloc(&memory, 64 << 20));
  return memory;
}

// Square, ragged, flat and deep, which the libraries answer with different kernels.
static const struct shape {
  int m, n, k;
} SHAPES[] = {{16, 16, 16}, {1024, 1024, 1024}, {333, 77, 129}, {2048, 8, 512}, {64, 64, 8192}};
