// rocBLAS: Tensile's kernels for GEMM, and the library's own for the rest.
#include "client.h"
#include <rocblas/rocblas.h>

static rocblas_handle blas;
static const float one = 1, half = 0.5f;

static rocblas_operation operation(bool is_transposed) {
  return is_transposed ? rocblas_operation_transpose : rocblas_operation_none;
}

template <typename In, typename Out, typename Scalar>
static void gemm(Shape shape, rocblas_datatype in, rocblas_datatype out, rocblas_datatype compute) {
  auto [m, n, k] = shape;
  const bool turn_a = random_up_to(2) == 1, turn_b = random_up_to(2) == 1;
  const int batches = random_up_to(3) == 1 ? random_up_to(5) : 1;
  const Scalar alpha = 1, beta = random_up_to(3) - 1;
  Layout left(m, k, turn_a), right(k, n, turn_b), result(m, n);
  Buffer<In> a(left.items() * batches), b(right.items() * batches);
  Buffer<Out> c(result.items() * batches);
  MUST(rocblas_gemm_strided_batched_ex(blas, operation(turn_a), operation(turn_b), m, n, k, &alpha, a, in, left.leading,
                                       left.items(), b, in, right.leading, right.items(), &beta, c, out, result.leading,
                                       result.items(), c, out, result.leading, result.items(), batches, compute,
                                       rocblas_gemm_algo_standard, 0, 0));
}

static void level_3(Shape shape) {
  auto [m, n, k] = shape;
  const rocblas_fill fill = random_up_to(2) == 1 ? rocblas_fill_lower : rocblas_fill_upper;
  const rocblas_diagonal diagonal = rocblas_diagonal_non_unit;
  const rocblas_operation plain = rocblas_operation_none, either = operation(random_up_to(2) == 1);
  Layout square(m, m), wide(m, n), deep(m, k);
  Buffer<float> a(square.items()), b(wide.items()), c(wide.items()), d(deep.items()), x(m);
  const int lda = square.leading, ldb = wide.leading;
  MUST(rocblas_strsm(blas, rocblas_side_left, fill, either, diagonal, m, n, &one, a, lda, b, ldb));
  MUST(rocblas_strmm(blas, rocblas_side_left, fill, either, diagonal, m, n, &one, a, lda, b, ldb, c, ldb));
  MUST(rocblas_ssymm(blas, rocblas_side_left, fill, m, n, &one, a, lda, b, ldb, &half, c, ldb));
  MUST(rocblas_ssyrk(blas, fill, plain, m, k, &one, d, deep.leading, &half, a, lda));
  MUST(rocblas_sgeam(blas, plain, plain, m, n, &one, b, ldb, &half, c, ldb, c, ldb));
  MUST(rocblas_sdgmm(blas, rocblas_side_left, m, n, b, ldb, x, 1, c, ldb));
}

static void level_2(Shape shape) {
  const int m = shape.m, n = shape.k, step = random_up_to(4) == 1 ? -2 : 1, band = random_up_to(m) - 1;
  const rocblas_fill fill = random_up_to(2) == 1 ? rocblas_fill_lower : rocblas_fill_upper;
  const rocblas_diagonal diagonal = rocblas_diagonal_non_unit;
  const rocblas_operation either = operation(random_up_to(2) == 1);
  Layout wide(m, n), square(m, m);
  Buffer<float> a(wide.items()), s(square.items()), packed(m * (m + 1) / 2), banded((band + 1) * m);
  Buffer<float> x((m - 1) * abs(step) + 1), y(n), z(m);
  MUST(rocblas_sgemv(blas, operation(false), m, n, &one, a, wide.leading, y, 1, &half, x, step));
  MUST(rocblas_sgemv(blas, operation(true), m, n, &one, a, wide.leading, x, step, &half, y, 1));
  MUST(rocblas_sger(blas, m, n, &one, x, step, y, 1, a, wide.leading));
  MUST(rocblas_ssymv(blas, fill, m, &one, s, square.leading, x, step, &half, z, 1));
  MUST(rocblas_ssyr2(blas, fill, m, &one, x, step, z, 1, s, square.leading));
  MUST(rocblas_strmv(blas, fill, either, diagonal, m, s, square.leading, x, step));
  MUST(rocblas_strsv(blas, fill, either, diagonal, m, s, square.leading, x, step));
  MUST(rocblas_sspmv(blas, fill, m, &one, packed, x, step, &half, z, 1));
  MUST(rocblas_ssbmv(blas, fill, m, band, &one, banded, band + 1, x, step, &half, z, 1));
}

static void level_1(Shape shape) {
  const int n = shape.m * shape.k, step = random_up_to(3);
  Buffer<float> x((n - 1) * step + 1), y(n);
  Buffer<rocblas_half> narrow(n), other(n);
  const rocblas_half factor = {0x3c00};
  float result;
  int index;
  MUST(rocblas_saxpy(blas, n, &half, x, step, y, 1));
  MUST(rocblas_haxpy(blas, n, &factor, narrow, 1, other, 1));
  MUST(rocblas_sscal(blas, n, &half, x, step));
  MUST(rocblas_scopy(blas, n, x, -step, y, 1));
  MUST(rocblas_sswap(blas, n, x, step, y, 1));
  MUST(rocblas_srot(blas, n, x, step, y, 1, &half, &half));
  MUST(rocblas_sdot(blas, n, x, step, y, 1, &result));
  MUST(rocblas_snrm2(blas, n, x, step, &result));
  MUST(rocblas_isamax(blas, n, x, step, &index));
}

int main(void) {
  MUST(rocblas_create_handle(&blas));
  const rocblas_datatype f16 = rocblas_datatype_f16_r, bf16 = rocblas_datatype_bf16_r, f32 = rocblas_datatype_f32_r,
                         f64 = rocblas_datatype_f64_r, i8 = rocblas_datatype_i8_r, i32 = rocblas_datatype_i32_r;
  for (Shape shape : shapes(60)) {
    gemm<float, float, float>(shape, f32, f32, f32);
    gemm<double, double, double>(shape, f64, f64, f64);
    gemm<short, short, float>(shape, f16, f16, f32);
    gemm<short, short, float>(shape, bf16, bf16, f32);
    gemm<char, int, int>(shape, i8, i32, i32);
    level_3(shape);
    level_2(shape);
    level_1(shape);
  }
  MUST(rocblas_destroy_handle(blas));
}
