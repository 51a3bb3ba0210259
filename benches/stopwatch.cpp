// An HSA tools library that times each dispatch on its way through the tools before it, such as the layer, to the GPU.
// As the program ends, it writes the nanoseconds of each to the file STOPWATCH. `ci/bench dry-run` uses it.
#define AMD_INTERNAL_BUILD
#include <stdint.h>

#include <atomic>
#include <chrono>
#include <hsa/hsa_api_trace.h>
#include <iterator>
#include <stdio.h>
#include <stdlib.h>

static CoreApiTable core;
static AmdExtTable extension;
static float times[1 << 20];
static std::atomic<size_t> timed;

static void pass_on(const void *packets, uint64_t count, uint64_t, void *,
                    hsa_amd_queue_intercept_packet_writer write) {
  auto begun = std::chrono::steady_clock::now();
  write(packets, count);
  std::chrono::duration<float, std::nano> taken = std::chrono::steady_clock::now() - begun;
  for (uint64_t index = 0; index < count; index++)
    if ((((const hsa_kernel_dispatch_packet_t *)packets)[index].header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH)
      times[timed++ % std::size(times)] = taken.count() / count;
}

static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data, uint32_t scratch,
                                 uint32_t lds, hsa_queue_t **queue) {
  // ROCr would free an agent's one cooperative queue twice.
  if (type == HSA_QUEUE_TYPE_COOPERATIVE)
    return core.hsa_queue_create_fn(agent, size, type, callback, data, scratch, lds, queue);
  hsa_status_t status =
      extension.hsa_amd_queue_intercept_create_fn(agent, size, type, callback, data, scratch, lds, queue);
  return status ? status : extension.hsa_amd_queue_intercept_register_fn(*queue, pass_on, nullptr);
}

__attribute__((destructor)) static void write_times() {
  FILE *file = fopen(getenv("STOPWATCH"), "w");
  for (size_t index = 0; index < timed && index < std::size(times); index++)
    fprintf(file, "%.0f\n", times[index]);
  fclose(file);
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  core = *table->core_;
  extension = *table->amd_ext_;
  table->core_->hsa_queue_create_fn = create_queue;
  return true;
}
