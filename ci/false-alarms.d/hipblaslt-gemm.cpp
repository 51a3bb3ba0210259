// hipBLASLt's GEMM, with the first few kernels that it offers for each problem.
#include "client.h"
#include <hipblaslt/hipblaslt.h>

static hipblasLtHandle_t blas;

static hipblasLtMatrixLayout_t matrix(hipDataType type, Layout layout) {
  hipblasLtMatrixLayout_t matrix;
  MUST(hipblasLtMatrixLayoutCreate(&matrix, type, layout.rows, layout.columns, layout.leading));
  return matrix;
}

template <typename Value>
static void set(hipblasLtMatmulDesc_t product, hipblasLtMatmulDescAttributes_t attribute, Value value) {
  MUST(hipblasLtMatmulDescSetAttribute(product, attribute, &value, sizeof value));
}

// Gives the number of kernels that were offered.
static int gemm(Shape shape, hipDataType type, hipblasLtMatmulPreference_t wishes) {
  auto [m, n, k] = shape;
  const bool turn_a = random_up_to(2) == 1, turn_b = random_up_to(3) == 1;
  const float alpha = 1, beta = random_up_to(3) - 1;
  Layout left(m, k, turn_a), right(k, n, turn_b), result(m, n);
  Buffer<short> a(left.items()), b(right.items()), c(result.items()), d(result.items()), bias(m);
  hipblasLtMatmulDesc_t product;
  MUST(hipblasLtMatmulDescCreate(&product, HIPBLAS_COMPUTE_32F, HIP_R_32F));
  set(product, HIPBLASLT_MATMUL_DESC_TRANSA, turn_a ? HIPBLAS_OP_T : HIPBLAS_OP_N);
  set(product, HIPBLASLT_MATMUL_DESC_TRANSB, turn_b ? HIPBLAS_OP_T : HIPBLAS_OP_N);
  if (random_up_to(3) == 1) {
    set(product, HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_RELU_BIAS);
    set(product, HIPBLASLT_MATMUL_DESC_BIAS_POINTER, (short *)bias);
  }
  hipblasLtMatrixLayout_t in_a = matrix(type, left), in_b = matrix(type, right), out = matrix(type, result);
  std::vector<hipblasLtMatmulHeuristicResult_t> offers(6);
  int count = 0;
  MUST(hipblasLtMatmulAlgoGetHeuristic(blas, product, in_a, in_b, out, out, wishes, offers.size(), offers.data(), &count));
  offers.resize(count);
  for (const auto &offer : offers) {
    Buffer<char> workspace(offer.workspaceSize);
    MUST(hipblasLtMatmul(blas, product, &alpha, a, in_a, b, in_b, &beta, c, out, d, out, &offer.algo, workspace,
                         offer.workspaceSize, NULL));
  }
  return count;
}

int main(void) {
  hipblasLtMatmulPreference_t wishes;
  const uint64_t workspace_bytes = 32 << 20;
  MUST(hipblasLtCreate(&blas));
  MUST(hipblasLtMatmulPreferenceCreate(&wishes));
  MUST(hipblasLtMatmulPreferenceSetAttribute(wishes, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                                             sizeof workspace_bytes));
  for (Shape shape : shapes(80))
    for (hipDataType type : {HIP_R_16F, HIP_R_16BF})
      MUST(gemm(shape, type, wishes) == 0);
  MUST(hipblasLtDestroy(blas));
}
