// rocBLAS: Tensile's kernels for GEMM, and the library's own for the rest.
#include "client.h"
#include <rocblas/rocblas.h>

int main(void) {
  rocblas_handle blas;
  MUST(rocblas_create_handle(&blas));
  float *a = (float *)on_device(), *b = (float *)on_device(), *c = (float *)on_device();
  const float one = 1, half = 0.5f;
  const double wide_one = 1;
  const rocblas_operation plain = rocblas_operation_none, transposed = rocblas_operation_transpose;
  const rocblas_datatype narrow[] = {rocblas_datatype_f16_r, rocblas_datatype_bf16_r};
  for (const struct shape *shape = SHAPES; shape < SHAPES + COUNT(SHAPES); shape++) {
    int m = shape->m, n = shape->n, k = shape->k;
    MUST(rocblas_sgemm(blas, plain, plain, m, n, k, &one, a, m, b, k, &half, c, m));
    MUST(rocblas_sgemm(blas, transposed, plain, m, n, k, &one, a, k, b, k, &half, c, m));
    MUST(rocblas_dgemm(blas, plain, transposed, m, n, k, &wide_one, (double *)a, m, (double *)b, n, &wide_one,
                       (double *)c, m));
    MUST(rocblas_sgemm_strided_batched(blas, plain, plain, m, n, k, &one, a, m, m * k, b, k, k * n, &half, c, m, m * n,
                                       3));
    for (const rocblas_datatype *type = narrow; type < narrow + COUNT(narrow); type++)
      MUST(rocblas_gemm_ex(blas, transposed, plain, m, n, k, &one, a, *type, k, b, *type, k, &half, c, *type, m, c,
                           *type, m, rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0));
    MUST(rocblas_sgemv(blas, plain, m, k, &one, a, m, b, 1, &half, c, 1));
    MUST(rocblas_sgemv(blas, transposed, m, k, &one, a, m, b, 1, &half, c, 1));
    MUST(rocblas_strsm(blas, rocblas_side_left, rocblas_fill_lower, plain, rocblas_diagonal_non_unit, m, n, &one, a, m,
                       c, m));
    MUST(rocblas_saxpy(blas, m * k, &half, a, 1, c, 1));
    float result;
    MUST(rocblas_sdot(blas, m * k, a, 1, b, 1, &result));
    MUST(rocblas_snrm2(blas, m * k, a, 1, &result));
  }
  MUST(hipDeviceSynchronize());
  MUST(rocblas_destroy_handle(blas));
}
