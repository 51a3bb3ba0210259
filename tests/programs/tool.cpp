// Another HSA tools library, built with the runtime's own header. TOOL in the environment says what it does.
#define AMD_INTERNAL_BUILD
#include <stdint.h>

#include <hsa/hsa_api_trace.h>
#include <stdio.h>
#include <stdlib.h>

static CoreApiTable core;
static AmdExtTable extension;
static bool is_loud, writes_nothing_first, miscounts;

static void miscount(uint16_t *width) {
  hsa_amd_pointer_info_t info = {sizeof info};
  hsa_device_type_t owner;
  extension.hsa_amd_pointer_info_fn(width, &info, nullptr, nullptr, nullptr);
  core.hsa_agent_get_info_fn(info.agentOwner, HSA_AGENT_INFO_DEVICE, &owner);
  fprintf(stderr, "miscounted in %s memory\n", owner == HSA_DEVICE_TYPE_GPU ? "device" : "host");
  ++*width;
}

static void pass_on(const void *packets, uint64_t count, uint64_t, void *,
                    hsa_amd_queue_intercept_packet_writer write) {
  if (is_loud)
    puts("the other tool sees a packet");
  // The sample's `saxpy` has the width of its blocks at byte 44.
  auto *dispatches = (const hsa_kernel_dispatch_packet_t *)packets;
  for (uint64_t index = 0; miscounts && index < count; index++)
    if ((dispatches[index].header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH)
      miscount((uint16_t *)dispatches[index].kernarg_address + 22);
  if (writes_nothing_first)
    write(nullptr, 0);
  write(packets, count);
}

// As a profiler makes its queues.
extern "C" hsa_status_t tool_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                          void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data,
                                          uint32_t scratch, uint32_t lds, hsa_queue_t **queue) {
  hsa_status_t status =
      extension.hsa_amd_queue_intercept_create_fn(agent, size, type, callback, data, scratch, lds, queue);
  return status ? status : extension.hsa_amd_queue_intercept_register_fn(*queue, pass_on, nullptr);
}

template <class... Arguments> static hsa_status_t plain_queue_create(Arguments... arguments) {
  puts("the other tool sees a queue");
  return core.hsa_queue_create_fn(arguments...);
}

// Fails the first call, and leaves the thing alive.
template <auto CoreApiTable::*entry, class Handle> static hsa_status_t refuse_once(Handle handle) {
  static bool has_refused;
  if (has_refused)
    return (core.*entry)(handle);
  has_refused = true;
  return HSA_STATUS_ERROR;
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  auto is = [](const char *job) { return getenv("TOOL") && !strcmp(getenv("TOOL"), job); };
  core = *table->core_;
  extension = *table->amd_ext_;
  is_loud = is("intercept");
  writes_nothing_first = is("empty-write");
  miscounts = is("miscount");
  if (is("intercept") || is("empty-write") || miscounts)
    table->core_->hsa_queue_create_fn = tool_queue_create;
  if (is("watch"))
    table->core_->hsa_queue_create_fn = plain_queue_create;
  if (is("refuse-destroy")) {
    table->core_->hsa_queue_destroy_fn = refuse_once<&CoreApiTable::hsa_queue_destroy_fn>;
    table->core_->hsa_executable_destroy_fn = refuse_once<&CoreApiTable::hsa_executable_destroy_fn>;
    table->core_->hsa_code_object_destroy_fn = refuse_once<&CoreApiTable::hsa_code_object_destroy_fn>;
    table->core_->hsa_code_object_reader_destroy_fn = refuse_once<&CoreApiTable::hsa_code_object_reader_destroy_fn>;
  }
  // The tools after this one take the runtime for a later release.
  if (is("future-root"))
    table->version.major_id = 99;
  if (is("future-extension"))
    table->amd_ext_->version.major_id = 99;
  return true;
}
