// Stands in for a ROCr after 7.2, and for a program that uses its new calls. The layouts are those of version 1.31 of
// hsa_ext_amd.h. It loads LAYER with a longer table, whose new entries make plain queues, and then turns each
// hsa_queue_create into the call that LATER names.
#define AMD_INTERNAL_BUILD
#include <stdint.h>

#include <dlfcn.h>
#include <hsa/hsa_api_trace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

using Callback = void (*)(hsa_status_t, hsa_queue_t *, void *);

struct Descriptor {
  uint16_t version, flags;
  uint8_t engine, reserved_header[3];
  uint32_t ring_bytes;
  hsa_amd_queue_priority_t priority;
  Callback callback;
  void *data;
  hsa_queue_t *queue;
  const uint32_t *cu_mask;
  uint32_t type, scratch, cu_mask_bits, reserved_for_engine[3], traffic_class;
  uint8_t reserved[20];
};
static_assert(sizeof(Descriptor) == 96 && offsetof(Descriptor, cu_mask_bits) == 56);

static CoreApiTable core;
static void *layer;

static bool is(const char *job) { return !strcmp(getenv("LATER"), job); }

static hsa_status_t create(hsa_agent_t agent, Descriptor *list, uint32_t count) {
  hsa_status_t first = HSA_STATUS_SUCCESS;
  for (Descriptor *it = list; it < list + count; it++) {
    printf("ROCr makes a queue for engine %d\n", it->engine);
    hsa_status_t status = core.hsa_queue_create_fn(agent, it->ring_bytes / 64, it->type, it->callback, it->data,
                                                   it->scratch, UINT32_MAX, &it->queue);
    first = first ? first : status;
  }
  return first;
}

static hsa_status_t acquire(hsa_agent_t agent, uint32_t type, hsa_amd_queue_priority_t, Callback callback, void *data,
                            uint64_t, hsa_queue_t **queue) {
  puts("ROCr makes a counted queue");
  return core.hsa_queue_create_fn(agent, 64, type, callback, data, 0, 0, queue);
}

static hsa_status_t release(hsa_queue_t *queue) { return core.hsa_queue_destroy_fn(queue); }

static struct Longer {
  union {
    AmdExtTable known;
    char bytes[624];
  };
  decltype(acquire) *acquire_fn;
  decltype(release) *release_fn;
  void *between[8];
  decltype(create) *create_fn;
  void *after[6], *unknown[64];
} longer;
static_assert(offsetof(Longer, create_fn) == 704 && offsetof(Longer, unknown) == 760);

static AmdExtTable extension;

static hsa_status_t show_priority(hsa_queue_t *queue, hsa_amd_queue_priority_t priority) {
  printf("priority %d\n", priority);
  return extension.hsa_amd_queue_set_priority_fn(queue, priority);
}

static hsa_status_t show_mask(const hsa_queue_t *queue, uint32_t bits, const uint32_t *mask) {
  printf("mask %#x of %u\n", *mask, bits);
  return extension.hsa_amd_queue_cu_set_mask_fn(queue, bits, mask);
}

// Before the program's own, it asks for a queue of an impossible size, and for one of the copy engine.
static hsa_status_t in_a_batch(hsa_agent_t agent, Descriptor own, hsa_queue_t **queue) {
  const uint32_t mask = 0x5;
  Descriptor list[] = {own, own, own};
  list[0].ring_bytes = 192;
  list[1].engine = 1;
  list[2].priority = HSA_AMD_QUEUE_PRIORITY_HIGH, list[2].cu_mask = &mask, list[2].cu_mask_bits = 32;
  hsa_status_t status = longer.create_fn(agent, list, 3);
  *queue = list[2].queue;
  printf("batch %#x, %u packets\n", status, (*queue)->size);
  return core.hsa_queue_destroy_fn(list[1].queue);
}

// The program gets the queue that another user has released, while a third holds one.
static hsa_status_t counted(hsa_agent_t agent, Callback callback, void *data, hsa_queue_t **queue) {
  hsa_queue_t *held, *released;
  auto priority = HSA_AMD_QUEUE_PRIORITY_LOW;
  if (longer.acquire_fn(agent, 0, priority, nullptr, nullptr, 0, &held) ||
      longer.acquire_fn(agent, 0, priority, nullptr, nullptr, 0, &released) || held == released ||
      longer.release_fn(released) || !longer.release_fn(released) ||
      longer.acquire_fn(agent, 0, priority, callback, data, 0, queue) || *queue != released)
    abort();
  return longer.release_fn(held);
}

static hsa_status_t by_a_later_call(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, Callback callback,
                                    void *data, uint32_t scratch, uint32_t, hsa_queue_t **queue) {
  const uint16_t version = is("next-version") ? 2 : 1, ring_in_device_memory = 1;
  Descriptor own = {version, ring_in_device_memory, 0, {}, size * 64, HSA_AMD_QUEUE_PRIORITY_NORMAL, callback, data};
  own.type = type, own.scratch = scratch, own.traffic_class = is("traffic-class");
  if (is("counted"))
    return counted(agent, callback, data, queue);
  if (is("batch"))
    return in_a_batch(agent, own, queue);
  hsa_status_t status = longer.create_fn(agent, &own, 1);
  *queue = own.queue;
  return status;
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  AmdExtTable *own = table->amd_ext_;
  core = *table->core_;
  longer.known = extension = *own;
  longer.known.version.minor_id = is("longer") ? sizeof longer : offsetof(Longer, unknown);
  longer.acquire_fn = acquire, longer.release_fn = release, longer.create_fn = create;
  table->amd_ext_ = &longer.known;
  layer = dlopen(getenv("LAYER"), RTLD_NOW);
  ((decltype(OnLoad) *)dlsym(layer, "OnLoad"))(table, 0, 0, nullptr);
  *own = longer.known;
  own->version = extension.version;
  own->hsa_amd_queue_set_priority_fn = show_priority;
  own->hsa_amd_queue_cu_set_mask_fn = show_mask;
  table->amd_ext_ = own;
  table->core_->hsa_queue_create_fn = by_a_later_call;
  if (is("counted"))
    table->core_->hsa_queue_destroy_fn = longer.release_fn;
  return true;
}

extern "C" void OnUnload() { ((void (*)())dlsym(layer, "OnUnload"))(); }
