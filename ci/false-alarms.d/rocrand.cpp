// rocRAND: pseudorandom and quasirandom generators, with several distributions each.
#include "client.h"
#include <rocrand/rocrand.h>

// Into a buffer that starts a few items before the numbers, since the kernels treat an unaligned start apart.
template <typename Item, typename Generate, typename... Parameters>
static void fill(rocrand_generator generator, Generate generate, Parameters... parameters) {
  const size_t count = random_up_to(4) == 1 ? 1 << 21 : random_up_to(1 << random_up_to(22)), skip = random_up_to(4) - 1;
  Buffer<Item> numbers(skip + count);
  MUST(generate(generator, numbers + skip, count, parameters...));
}

int main(void) {
  for (rocrand_rng_type kind : {ROCRAND_RNG_PSEUDO_XORWOW, ROCRAND_RNG_PSEUDO_MRG32K3A, ROCRAND_RNG_PSEUDO_MRG31K3P,
                                ROCRAND_RNG_PSEUDO_MTGP32, ROCRAND_RNG_PSEUDO_MT19937, ROCRAND_RNG_PSEUDO_PHILOX4_32_10,
                                ROCRAND_RNG_PSEUDO_LFSR113, ROCRAND_RNG_PSEUDO_THREEFRY4_32_20,
                                ROCRAND_RNG_QUASI_SOBOL32, ROCRAND_RNG_QUASI_SCRAMBLED_SOBOL32}) {
    rocrand_generator generator;
    MUST(rocrand_create_generator(&generator, kind));
    for (int turn = 0; turn < 10; turn++) {
      fill<unsigned>(generator, rocrand_generate);
      fill<unsigned char>(generator, rocrand_generate_char);
      fill<unsigned short>(generator, rocrand_generate_short);
      fill<float>(generator, rocrand_generate_uniform);
      fill<double>(generator, rocrand_generate_normal_double, 0., 1.);
      fill<float>(generator, rocrand_generate_log_normal, 0.f, 1.f);
      fill<unsigned>(generator, rocrand_generate_poisson, 10.);
    }
    MUST(rocrand_destroy_generator(generator));
  }
}
