// hipBLASLt's GEMM, with the first few kernels that it offers for each problem.
#include "client.h"
#include <hipblaslt/hipblaslt.h>

static hipblasLtMatrixLayout_t matrix(hipDataType type, int rows, int columns) {
  hipblasLtMatrixLayout_t layout;
  MUST(hipblasLtMatrixLayoutCreate(&layout, type, rows, columns, rows));
  return layout;
}

int main(void) {
  hipblasLtHandle_t blas;
  hipblasLtMatmulDesc_t product;
  hipblasLtMatmulPreference_t wishes;
  void *a = on_device(), *b = on_device(), *c = on_device(), *workspace = on_device();
  const uint64_t workspace_bytes = 32 << 20;
  const float one = 1, half = 0.5f;
  const hipblasOperation_t transposed = HIPBLAS_OP_T;
  MUST(hipblasLtCreate(&blas));
  MUST(hipblasLtMatmulDescCreate(&product, HIPBLAS_COMPUTE_32F, HIP_R_32F));
  MUST(hipblasLtMatmulDescSetAttribute(product, HIPBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
  MUST(hipblasLtMatmulPreferenceCreate(&wishes));
  MUST(hipblasLtMatmulPreferenceSetAttribute(wishes, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                                             sizeof workspace_bytes));
  const hipDataType types[] = {HIP_R_16F, HIP_R_16BF};
  for (const hipDataType *type = types; type < types + COUNT(types); type++)
    for (const struct shape *shape = SHAPES; shape < SHAPES + COUNT(SHAPES); shape++) {
      hipblasLtMatrixLayout_t left = matrix(*type, shape->k, shape->m), right = matrix(*type, shape->k, shape->n),
                              out = matrix(*type, shape->m, shape->n);
      hipblasLtMatmulHeuristicResult_t offers[4];
      int count = 0;
      MUST(hipblasLtMatmulAlgoGetHeuristic(blas, product, left, right, out, out, wishes, COUNT(offers), offers, &count));
      MUST(count == 0);
      for (int index = 0; index < count; index++)
        MUST(hipblasLtMatmul(blas, product, &one, a, left, b, right, &half, c, out, c, out, &offers[index].algo,
                             workspace, workspace_bytes, NULL));
    }
  MUST(hipDeviceSynchronize());
  MUST(hipblasLtDestroy(blas));
}
