// A program that links rocBLAS and makes one call: `rocblas saxpy|sgemm`. `ci/bench hip` times all of it.
#include <rocblas/rocblas.h>
#include <string.h>

#include "../ci/false-alarms.d/client.h"

int main(int count, char **words) {
  rocblas_handle blas;
  MUST(rocblas_create_handle(&blas));
  const int n = 1024;
  Buffer<float> a(n * n), b(n * n), c(n * n);
  const float one = 1;
  const rocblas_operation plain = rocblas_operation_none;
  if (count > 1 && !strcmp(words[1], "sgemm"))
    MUST(rocblas_sgemm(blas, plain, plain, n, n, n, &one, a, n, b, n, &one, c, n));
  else
    MUST(rocblas_saxpy(blas, n, &one, a, 1, b, 1));
  MUST(hipDeviceSynchronize());
}
