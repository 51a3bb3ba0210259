// Prints each of its arguments that ROCr knows as a processor.
#include <hsa/hsa.h>
#include <stdio.h>

int main(int count, char **words) {
  if (hsa_init() != HSA_STATUS_SUCCESS)
    return 1;
  for (int index = 1; index < count; index++) {
    char name[64];
    hsa_isa_t isa;
    snprintf(name, sizeof name, "amdgcn-amd-amdhsa--%s", words[index]);
    if (hsa_isa_from_name(name, &isa) == HSA_STATUS_SUCCESS)
      puts(words[index]);
  }
  return 0;
}
