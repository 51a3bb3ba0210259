// What the C programs of the tests and of the layer's benchmark share: plain HSA, with no word of hsa-loader.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Ends the program with code 3, and prints the status for the test to read.
#define MUST(call)                                                                                                     \
  do {                                                                                                                 \
    hsa_status_t status_ = (call);                                                                                     \
    if (status_ != HSA_STATUS_SUCCESS) {                                                                               \
      printf("status %#x from %s\n", status_, #call);                                                                  \
      exit(3);                                                                                                         \
    }                                                                                                                  \
  } while (0)

typedef struct {
  hsa_agent_t gpus[2];
  int gpu_count;
  hsa_region_t kernarg, device;
} machine_t;

// The start of the hidden arguments of code object version 5.
typedef struct {
  uint32_t block_count[3];
  uint16_t group_size[3], remainder[3];
  uint8_t reserved_and_offsets[40];
  uint16_t grid_dims;
} hidden_t;

static inline hsa_status_t note_region(hsa_region_t region, void *data) {
  machine_t *machine = data;
  hsa_region_segment_t segment;
  uint32_t flags;
  MUST(hsa_region_get_info(region, HSA_REGION_INFO_SEGMENT, &segment));
  MUST(hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags));
  if (segment == HSA_REGION_SEGMENT_GLOBAL && flags & HSA_REGION_GLOBAL_FLAG_KERNARG)
    machine->kernarg = region;
  else if (segment == HSA_REGION_SEGMENT_GLOBAL && !machine->device.handle)
    machine->device = region;
  return HSA_STATUS_SUCCESS;
}

static inline hsa_status_t note_agent(hsa_agent_t agent, void *data) {
  machine_t *machine = data;
  hsa_device_type_t type;
  MUST(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type == HSA_DEVICE_TYPE_GPU && machine->gpu_count < 2)
    machine->gpus[machine->gpu_count++] = agent;
  return HSA_STATUS_SUCCESS;
}

static inline machine_t start(void) {
  machine_t machine = {0};
  MUST(hsa_init());
  MUST(hsa_iterate_agents(note_agent, &machine));
  MUST(hsa_agent_iterate_regions(machine.gpus[0], note_region, &machine));
  return machine;
}

static inline char *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END))
    abort();
  char *bytes = malloc(*size = ftell(file));
  rewind(file);
  if (fread(bytes, 1, *size, file) != *size)
    abort();
  fclose(file);
  return bytes;
}

static inline hsa_executable_t new_executable(void) {
  hsa_executable_t executable;
  MUST(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
  return executable;
}

// One-dimensional, and complete but for its arguments and its signal.
static inline hsa_kernel_dispatch_packet_t packet_for(hsa_executable_t executable, hsa_agent_t gpu, const char *name,
                                                      uint32_t blocks, uint16_t block) {
  hsa_kernel_dispatch_packet_t packet = {
      .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << HSA_PACKET_HEADER_BARRIER, .setup = 1,
      .workgroup_size_x = block, .workgroup_size_y = 1, .workgroup_size_z = 1,
      .grid_size_x = blocks * block, .grid_size_y = 1, .grid_size_z = 1};
  hsa_executable_symbol_t symbol;
  MUST(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
  MUST(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
  MUST(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE,
                                      &packet.group_segment_size));
  MUST(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
                                      &packet.private_segment_size));
  return packet;
}

static inline hidden_t hidden_for(uint32_t blocks, uint16_t block) {
  return (hidden_t){.block_count = {blocks, 1, 1}, .group_size = {block, 1, 1}, .grid_dims = 1};
}

// Any packet of 64 bytes. Gives its index, and rings no doorbell.
static inline uint64_t enqueue(hsa_queue_t *queue, const void *packet) {
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {
  }
  uint32_t *slot = (uint32_t *)queue->base_address + index % queue->size * 16, first;
  memcpy(&first, packet, 4);
  memcpy(slot + 1, (const char *)packet + 4, 60);
  __atomic_store_n(slot, first, __ATOMIC_RELEASE);
  return index;
}

static inline void submit(hsa_queue_t *queue, const void *packet) {
  hsa_signal_store_screlease(queue->doorbell_signal, enqueue(queue, packet));
}

static inline void wait_for(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {
  }
}
