// rocRAND: pseudorandom and quasirandom generators, with several distributions each.
#include "client.h"
#include <rocrand/rocrand.h>

int main(void) {
  const rocrand_rng_type kinds[] = {ROCRAND_RNG_PSEUDO_XORWOW,  ROCRAND_RNG_PSEUDO_MRG32K3A,
                                    ROCRAND_RNG_PSEUDO_MTGP32,  ROCRAND_RNG_PSEUDO_PHILOX4_32_10,
                                    ROCRAND_RNG_PSEUDO_LFSR113, ROCRAND_RNG_PSEUDO_THREEFRY4_32_20,
                                    ROCRAND_RNG_QUASI_SOBOL32,  ROCRAND_RNG_QUASI_SCRAMBLED_SOBOL32};
  void *numbers = on_device();
  for (const rocrand_rng_type *kind = kinds; kind < kinds + COUNT(kinds); kind++) {
    rocrand_generator generator;
    MUST(rocrand_create_generator(&generator, *kind));
    MUST(rocrand_generate(generator, (unsigned *)numbers, 1000));
    MUST(rocrand_generate_uniform(generator, (float *)numbers, 1 << 20));
    MUST(rocrand_generate_normal_double(generator, (double *)numbers, 1 << 16, 0, 1));
    MUST(rocrand_generate_poisson(generator, (unsigned *)numbers, 1 << 16, 10));
    MUST(hipDeviceSynchronize());
    MUST(rocrand_destroy_generator(generator));
  }
}
