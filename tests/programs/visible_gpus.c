// Prints the GPUs that the HIP in this file shows, in its order: the PCI address of each, and the target that ROCr gives it.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define CALL(name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)

enum { AGENT_DEVICE = 17, AGENT_ISA = 19, AGENT_BDFID = 0xA006, DEVICE_GPU = 1, ISA_NAME = 1 };

static void *library;

static int print_if_there(uint64_t agent, const char *wanted) {
  uint32_t kind = 0, location = 0;
  uint64_t isa = 0;
  char name[128] = {0}, address[64];
  CALL(hsa_agent_get_info, agent, AGENT_DEVICE, &kind);
  if (kind != DEVICE_GPU) return 0;
  CALL(hsa_agent_get_info, agent, AGENT_BDFID, &location);
  CALL(hsa_agent_get_info, agent, AGENT_ISA, &isa);
  CALL(hsa_isa_get_info_alt, isa, ISA_NAME, name);
  snprintf(address, sizeof address, "0000:%02x:00.0", location >> 8);
  if (!strcmp(address, wanted)) printf("%s %s\n", address, strstr(name, "gfx"));
  return 0;
}

int main(int count, char **arguments) {
  library = dlopen(arguments[count - 1], RTLD_NOW);
  if (!library) return fprintf(stderr, "%s\n", dlerror()), 2;
  int gpus = 0;
  CALL(hipGetDeviceCount, &gpus);
  for (int gpu = 0; gpu < gpus; gpu++) {
    char address[64] = {0};
    CALL(hipDeviceGetPCIBusId, address, (int)sizeof address, gpu);
    CALL(hsa_iterate_agents, print_if_there, address);
  }
  return 0;
}
