// What the clients share. No kernel runs over the simulated driver, so none of them looks at a result.
#include <hip/hip_runtime_api.h>
#include <random>
#include <stdio.h>
#include <stdlib.h>
#include <vector>

// Every library's status of success is zero.
#define MUST(call)                                                                                                     \
  do {                                                                                                                 \
    int status = (call);                                                                                               \
    if (status) {                                                                                                      \
      fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, status);                                       \
      exit(1);                                                                                                         \
    }                                                                                                                  \
  } while (0)

// Device memory of exactly this many items, so that the dry run sees any access beyond them.
template <typename Item> class Buffer {
  Item *items;

public:
  explicit Buffer(size_t count) { MUST(hipMalloc((void **)&items, count * sizeof(Item))); }
  Buffer(const Buffer &) = delete;
  ~Buffer() { MUST(hipFree(items)); }
  operator Item *() const { return items; }
};

// The same numbers in every run.
inline int random_up_to(int most) {
  static std::minstd_rand numbers;
  return 1 + numbers() % most;
}

struct Shape {
  int m, n, k;
};

// Square, ragged, flat and deep ones, which the libraries answer with different kernels, and then random ones. A buffer
// of a multiple of 2 MiB has no mapped page behind it.
inline std::vector<Shape> shapes(size_t count) {
  std::vector<Shape> all = {{16, 16, 16}, {1024, 1024, 1024}, {333, 77, 129},  {2048, 8, 512},   {64, 64, 8192},
                            {1, 1, 1},    {4096, 1, 256},     {1, 2048, 1024}, {1023, 2048, 511}};
  auto side = [] { return random_up_to(1 << random_up_to(11)); };
  while (all.size() < count)
    all.push_back({side(), side(), side()});
  all.resize(count);
  return all;
}

// A matrix in columns, of which the last has no padding behind it.
struct Layout {
  int rows, columns, leading;
  Layout(int rows, int columns, bool is_transposed = false)
      : rows(is_transposed ? columns : rows), columns(is_transposed ? rows : columns),
        leading(this->rows + (random_up_to(4) == 1 ? random_up_to(9) : 0)) {}
  size_t items() const { return (size_t)leading * (columns - 1) + rows; }
};
