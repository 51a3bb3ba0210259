// The host and the device instantiate a kernel with different types, so its names differ.
#include <hip/hip_runtime.h>
#include <stdio.h>

#ifdef __HIP_DEVICE_COMPILE__
using Element = int;
#else
using Element = long;
#endif

template <class T> __global__ void clear(T *data) { *data = 0; }

void step() { clear<Element><<<1, 1>>>(nullptr); }

int main() {
  step();
  printf("last=%d\n", hipGetLastError());
}
