// rocSOLVER's factorisations, inverses, solvers and reductions. Those that iterate until the GPU's results converge are
// left out, since there are no results.
#include "client.h"
#include <algorithm>
#include <rocsolver/rocsolver.h>

static rocblas_handle blas;

static void of_square(int n, int sides) {
  const rocblas_fill fill = random_up_to(2) == 1 ? rocblas_fill_lower : rocblas_fill_upper;
  const int batches = random_up_to(4);
  Layout square(n, n), right(n, sides);
  const int lda = square.leading;
  Buffer<double> a(square.items()), b(right.items()), diagonal(n), beside(n), factors(n);
  Buffer<float> many(square.items() * batches);
  Buffer<int> pivots(n), all_pivots(n * batches), info(1), infos(batches);
  MUST(rocsolver_dgetrf(blas, n, n, a, lda, pivots, info));
  MUST(rocsolver_dgetrs(blas, rocblas_operation_none, n, sides, a, lda, pivots, b, right.leading));
  MUST(rocsolver_dgetri(blas, n, a, lda, pivots, info));
  MUST(rocsolver_dpotrf(blas, fill, n, a, lda, info));
  MUST(rocsolver_dpotrs(blas, fill, n, sides, a, lda, b, right.leading));
  MUST(rocsolver_dtrtri(blas, fill, rocblas_diagonal_non_unit, n, a, lda, info));
  MUST(rocsolver_dsytrf(blas, fill, n, a, lda, pivots, info));
  MUST(rocsolver_dsytrd(blas, fill, n, a, lda, diagonal, beside, factors));
  MUST(rocsolver_sgetrf_strided_batched(blas, n, n, many, lda, square.items(), all_pivots, n, infos, batches));
  MUST(rocsolver_spotrf_strided_batched(blas, fill, n, many, lda, square.items(), infos, batches));
}

static void of_rectangle(int m, int n) {
  const int least = std::min(m, n);
  Layout layout(m, n);
  const int lda = layout.leading;
  Buffer<float> a(layout.items()), factors(least), others(least), diagonal(least), beside(least);
  Buffer<rocblas_float_complex> complex(layout.items()), complex_factors(least);
  Buffer<int> pivots(least), info(1);
  MUST(rocsolver_cgetrf(blas, m, n, complex, lda, pivots, info));
  MUST(rocsolver_cgelqf(blas, m, n, complex, lda, complex_factors));
  MUST(rocsolver_sgeqrf(blas, m, n, a, lda, factors));
  MUST(rocsolver_sorgqr(blas, m, least, least, a, lda, factors));
  MUST(rocsolver_sgebrd(blas, m, n, a, lda, diagonal, beside, factors, others));
}

int main(void) {
  MUST(rocblas_create_handle(&blas));
  for (int n : {1, 2, 7, 31, 64, 65, 139, 263}) {
    of_square(n, random_up_to(40));
    of_rectangle(n, random_up_to(150));
  }
  MUST(rocblas_destroy_handle(blas));
}
