// hipBLASLt's own softmax. Its descriptors ask for no LDS, and HIP takes the size from the metadata.
#include "client.h"
#include <hipblaslt/hipblaslt-ext-op.h>

int main(void) {
  void *input = on_device(), *output = on_device();
  for (uint32_t columns = 16; columns <= 256; columns *= 2)
    MUST(hipblasltExtSoftmax(HIP_R_32F, 100, columns, 1, output, input, NULL));
  MUST(hipDeviceSynchronize());
}
