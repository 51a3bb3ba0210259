// A plain HSA program whose `saxpy` fails on the simulated GPU: `faults OBJECT WORD...`. It prints the address.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

#include "support.h"

static char **words;
static hsa_signal_t told;
static hsa_queue_t *queue;

static bool has(const char *wanted) {
  for (char **word = words; *word; word++)
    if (!strcmp(*word, wanted))
      return true;
  return false;
}

static hsa_status_t on_event(const hsa_amd_event_t *event, void *data) {
  printf("%s got event %d\n", (const char *)data, event->event_type);
  fflush(stdout);
  if (!has("survive"))
    return HSA_STATUS_ERROR;
  hsa_signal_store_screlease(told, 0);
  return HSA_STATUS_SUCCESS;
}

static void on_error(hsa_status_t status, hsa_queue_t *source, void *data) {
  printf("%s got status %#x for %s queue\n", (const char *)data, status, source == queue ? "its" : "another");
  hsa_signal_store_screlease(told, 0);
}

static void *allocate(hsa_region_t region, size_t size) {
  void *memory;
  MUST(hsa_memory_allocate(region, size, &memory));
  return memory;
}

int main(int count, char **arguments) {
  words = arguments + (count > 1 ? 2 : 1);
  alarm(120);
  machine_t machine = start();
  if (has("restart")) {
    MUST(hsa_shut_down());
    machine = start();
  }
  const uint32_t gpu = has("second-gpu");
  hsa_agent_t agent = machine.gpus[gpu];
  MUST(hsa_signal_create(1, 0, NULL, &told));
  if (has("handler"))
    MUST(hsa_amd_register_system_event_handler(on_event, "the handler"));

  size_t size;
  char *bytes = read_file(arguments[1], &size);
  hsa_executable_t executable = new_executable();
  hsa_code_object_reader_t reader;
  MUST(hsa_code_object_reader_create_from_memory(bytes, size, &reader));
  MUST(hsa_executable_load_agent_code_object(executable, agent, reader, NULL, NULL));
  MUST(hsa_executable_freeze(executable, NULL));
  MUST(hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_MULTI, has("callback") ? on_error : NULL, "the callback", UINT32_MAX,
                        UINT32_MAX, &queue));

  // The buffers are the first GPU's. With a count of 0, the dry run has no access to object to.
  struct {
    float a, *x, *y;
    uint64_t count;
    hidden_t hidden;
  } *kernarg = allocate(machine.kernarg, 512);
  *kernarg = (typeof(*kernarg)){2, allocate(machine.device, 4 << 20), allocate(machine.device, 8 << 20),
                                has("freed") ? 256 : 0, hidden_for(4, 64)};
  if (has("malloc"))
    kernarg->y = malloc(1 << 20);
  hsa_kernel_dispatch_packet_t packet = packet_for(executable, agent, "saxpy.kd", 4, 64);
  packet.kernarg_address = kernarg;
  packet.completion_signal = told;

  void (*hold)(bool) = dlsym(RTLD_DEFAULT, "simulated_driver_hold");
  void (*fail)(uint64_t) = dlsym(RTLD_DEFAULT, "simulated_driver_fail_next_dispatch");
  void (*fault)(uint32_t, void *, uint32_t) = dlsym(RTLD_DEFAULT, "simulated_driver_fault_next_dispatch");
  hold(true);
  if (has("freed-first"))
    MUST(hsa_memory_free(kernarg->y));
  submit(queue, &packet);
  if (has("freed"))
    MUST(hsa_memory_free(kernarg->y));
  printf("%p\n", (void *)kernarg->y);
  fflush(stdout);
  if (has("illegal"))
    fail(1 << 30);
  else if (!has("sound"))
    fault(gpu, kernarg->y,
          has("read-only") ? HSA_AMD_MEMORY_FAULT_READ_ONLY
          : has("ecc")     ? HSA_AMD_MEMORY_FAULT_DRAMECC
                           : HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT);
  hold(false);
  if (has("impatient"))
    usleep(300000);
  else
    wait_for(told);
  puts("done");
}
