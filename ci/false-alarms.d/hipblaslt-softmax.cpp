// hipBLASLt's own softmax. Its descriptors ask for no LDS, and HIP takes the size from the metadata.
#include "client.h"
#include <hipblaslt/hipblaslt-ext-op.h>

int main(void) {
  for (int turn = 0; turn < 100; turn++) {
    const int rows = random_up_to(1000), columns = random_up_to(256);
    Buffer<float> input(rows * columns), output(rows * columns);
    MUST(hipblasltExtSoftmax(HIP_R_32F, rows, columns, 1, output, input, NULL));
  }
}
