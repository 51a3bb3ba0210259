// A plain HSA program: `plain OBJECT [SETTING=VALUE]...` loads the object and dispatches its `saxpy`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static char **settings;
static machine_t machine;

static const char *setting(const char *name, const char *otherwise) {
  for (char **word = settings; *word; word++)
    if (!strncmp(*word, name, strlen(name)) && (*word)[strlen(name)] == '=')
      return *word + strlen(name) + 1;
  return otherwise;
}

static long number(const char *name, const char *otherwise) { return strtol(setting(name, otherwise), NULL, 0); }
static bool is(const char *name, const char *value) { return !strcmp(setting(name, ""), value); }

static hsa_code_object_reader_t reader_for(const char *path, const char *bytes, size_t size) {
  hsa_code_object_reader_t reader;
  static hsa_ven_amd_loader_1_02_pfn_t loader;
  int file = open(path, O_RDONLY);
  // Where the file system has it, a read into an unaligned buffer then fails.
  if (is("file", "direct"))
    fcntl(file, F_SETFL, O_DIRECT);
  size_t offset = number("offset", "0");
  if (is("load", "file")) {
    MUST(hsa_code_object_reader_create_from_file(file, &reader));
  } else if (is("load", "vendor") || is("load", "vendor-minor")) {
    // The table is asked for once, however often the runtime starts.
    bool has_table = loader.hsa_ven_amd_loader_query_host_address;
    if (!has_table && is("load", "vendor"))
      MUST(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
    else if (!has_table)
      MUST(hsa_system_get_extension_table(HSA_EXTENSION_AMD_LOADER, 1, 2, &loader));
    MUST(loader.hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(file, offset, size - offset,
                                                                                        &reader));
  } else {
    MUST(hsa_code_object_reader_create_from_memory(bytes, size, &reader));
  }
  close(file);
  if (is("destroy", "refused") && hsa_code_object_reader_destroy(reader) == HSA_STATUS_SUCCESS)
    abort();
  return reader;
}

static hsa_status_t show_storage(hsa_executable_t executable, hsa_loaded_code_object_t loaded, void *data) {
  hsa_ven_amd_loader_1_01_pfn_t *loader = data;
  uint64_t base;
  (void)executable;
  MUST(loader->hsa_ven_amd_loader_loaded_code_object_get_info(
      loaded, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE, &base));
  printf("ROCr holds %.3s\n", (const char *)base + 1);
  return HSA_STATUS_SUCCESS;
}

static hsa_executable_t load(const char *path) {
  size_t size;
  char *bytes = read_file(path, &size);
  if (is("bytes", "mapped"))
    bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, open(path, O_RDONLY), 0);
  hsa_executable_t executable = new_executable();
  const char *options = setting("options", NULL);
  hsa_code_object_t object = {(uint64_t)bytes};
  if (is("load", "deserialize"))
    MUST(hsa_code_object_deserialize(bytes, size, NULL, &object));
  if (is("load", "deserialize") && is("destroy", "refused") && hsa_code_object_destroy(object) == HSA_STATUS_SUCCESS)
    abort();
  if (setting("define", NULL))
    MUST(hsa_executable_agent_global_variable_define(executable, machine.gpus[0], setting("define", ""), bytes));
  if (is("load", "deserialize") || is("load", "address"))
    MUST(hsa_executable_load_code_object(executable, machine.gpus[0], object, options));
  else if (is("load", "program"))
    MUST(hsa_executable_load_program_code_object(executable, reader_for(path, bytes, size), options, NULL));
  else
    MUST(hsa_executable_load_agent_code_object(executable, machine.gpus[0], reader_for(path, bytes, size), options,
                                               NULL));
  MUST(hsa_executable_freeze(executable, NULL));
  if (is("then", "overwrite")) {
    hsa_ven_amd_loader_1_01_pfn_t loader;
    memset(bytes, '?', size);
    MUST(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
    MUST(loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects(executable, show_storage, &loader));
  }
  return executable;
}

// Where `saxpy` of sample.hip has them. `reverse` takes the place of its factor for a pointer.
static void *arguments(void) {
  struct {
    void *pointers[3];
    unsigned count, padding;
    hidden_t hidden;
  } values = {.count = number("items", "0"), .hidden = hidden_for(4, number("block", "64"))};
  if (!is("buffer", "null"))
    MUST(hsa_memory_allocate(machine.device, 1024, values.pointers));
  values.pointers[1] = values.pointers[2] = values.pointers[0];
  if (is("hidden", "zero"))
    memset(&values.hidden, 0, sizeof values.hidden);
  values.hidden.block_count[1] = number("block_count_y", is("hidden", "zero") ? "0" : "1");
  values.hidden.group_size[0] += number("group_size_x", "0");
  void *memory;
  size_t size = number("kernarg_bytes", "512");
  MUST(hsa_memory_allocate(is("kernarg", "device") ? machine.device : machine.kernarg, size, &memory));
  MUST(hsa_memory_copy(memory, &values, size < sizeof values ? size : sizeof values));
  return memory;
}

static pthread_mutex_t ringing = PTHREAD_MUTEX_INITIALIZER;
static hsa_queue_t *failed;

static void clean_up(void) {
  MUST(hsa_queue_destroy(failed));
  MUST(hsa_shut_down());
}

// `data` is where the program keeps the queue.
static void on_error(hsa_status_t status, hsa_queue_t *queue, void *data) {
  if (queue != *(hsa_queue_t **)data)
    abort();
  if (is("callback", "lock")) {
    pthread_mutex_lock(&ringing);
    pthread_mutex_unlock(&ringing);
    usleep(100000);
  }
  if (is("callback", "ring"))
    submit(queue, &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND});
  if (is("callback", "destroy"))
    MUST(hsa_queue_destroy(queue));
  fprintf(setting("callback", NULL) ? stdout : stderr, "queue error %#x\n", status);
  if (is("callback", "quit")) {
    fflush(stdout);
    _exit(4);
  }
  if (is("callback", "exit")) {
    failed = queue;
    atexit(clean_up);
    exit(4);
  }
}

// Rewrites it as hsa_amd_ext_kernel_dispatch_packet_t, with two clusters of so many workgroups.
static void extend(hsa_kernel_dispatch_packet_t *packet, uint8_t cluster, hsa_signal_t dependency) {
  const struct {
    uint32_t count_x;
    uint16_t count_y, count_z;
    uint8_t size[3], performance_hint;
  } clusters = {2, 1, 1, {cluster, 1, 1}, 127};
  const uint8_t format = 3, dimensions = 1;
  char *bytes = (char *)packet;
  bytes[0] = HSA_PACKET_TYPE_VENDOR_SPECIFIC, bytes[2] = format, bytes[3] = dimensions;
  memcpy(bytes + 12, &clusters, sizeof clusters);
  memcpy(bytes + 48, &dependency, sizeof dependency);
}

static void *dispatch(void *data) {
  hsa_kernel_dispatch_packet_t packet = *(hsa_kernel_dispatch_packet_t *)data;
  hsa_barrier_and_packet_t gate = {.header = HSA_PACKET_TYPE_BARRIER_AND};
  long count = number("count", "1");
  hsa_queue_t *queue;
  MUST(hsa_queue_create(machine.gpus[number("gpu", "0")], 64,
                        is("queue", "cooperative") ? HSA_QUEUE_TYPE_COOPERATIVE : HSA_QUEUE_TYPE_MULTI,
                        is("callback", "none") ? NULL : on_error, &queue, UINT32_MAX, UINT32_MAX, &queue));
  MUST(hsa_signal_create(count, 0, NULL, &packet.completion_signal));
  MUST(hsa_signal_create(1, 0, NULL, &gate.dep_signal[0]));
  char *kernarg = arguments();
  packet.kernarg_address = is("kernarg", "null") ? NULL : kernarg + number("kernarg_offset", "0");
  if (is("destroy", "refused") && hsa_queue_destroy(queue) == HSA_STATUS_SUCCESS)
    abort();
  if (setting("gpu_rejects", NULL))
    ((void (*)(uint64_t))dlsym(RTLD_DEFAULT, "simulated_driver_fail_next_dispatch"))(number("gpu_rejects", ""));
  if (setting("extended", NULL))
    extend(&packet, number("extended", ""), gate.dep_signal[0]);
  if (is("queue", "gated"))
    submit(queue, &gate);
  if (is("first", "writes-arguments")) {
    hsa_kernel_dispatch_packet_t writer = packet;
    void **pointers = writer.kernarg_address = arguments();
    pointers[1] = pointers[2] = kernarg;
    pointers[3] = NULL;
    writer.completion_signal.handle = 0;
    submit(queue, &writer);
  }
  if (is("callback", "lock"))
    pthread_mutex_lock(&ringing);
  // A field that nobody reads shows their order.
  for (long index = 0; index < count; index++) {
    if (!setting("extended", NULL))
      packet.reserved2 = index;
    packet.group_segment_size += number("lds_step", "0");
    uint64_t place = enqueue(queue, &packet);
    if (!is("doorbell", "once") || index == count - 1)
      hsa_signal_store_screlease(queue->doorbell_signal, place);
  }
  for (long again = number("ring_again", "0"); again; again--)
    hsa_signal_store_screlease(queue->doorbell_signal, count - 1);
  if (is("callback", "lock"))
    pthread_mutex_unlock(&ringing);
  if (setting("extended", NULL) &&
      !hsa_signal_wait_scacquire(packet.completion_signal, HSA_SIGNAL_CONDITION_EQ, 0, 50000000, HSA_WAIT_STATE_BLOCKED))
    puts("completed before its dependency");
  hsa_signal_store_screlease(gate.dep_signal[0], 0);
  wait_for(packet.completion_signal);
  if (setting("callback", NULL))
    puts("completed");
  if (!is("callback", "destroy"))
    MUST(hsa_queue_destroy(queue));
  MUST(hsa_memory_free(kernarg));
  return NULL;
}

// Takes memory until it has this address, and puts a descriptor or zeros there. Exits with 77 if it never comes.
static void reuse(uint64_t address, bool for_kernel) {
  const uint64_t descriptor[8] = {[2] = for_kernel ? 256 - address % 256 : 0};
  for (int tries = 0; tries < 256; tries++) {
    void *memory;
    size_t size = 4096 << tries % 4;
    MUST(hsa_memory_allocate(machine.kernarg, size, &memory));
    if (address - (uint64_t)memory < size) {
      MUST(hsa_memory_copy((void *)address, descriptor, sizeof descriptor));
      return;
    }
  }
  exit(77);
}

static void use(hsa_executable_t executable) {
  hsa_kernel_dispatch_packet_t packet =
      packet_for(executable, machine.gpus[0], setting("kernel", "saxpy.kd"), 4, number("block", "64"));
  packet.group_segment_size += number("lds", "0");
  packet.private_segment_size += number("scratch", "0");
  packet.setup = number("setup", "1");
  packet.grid_size_x += number("work_items", "0");
  if (is("destroy", "refused") && hsa_executable_destroy(executable) == HSA_STATUS_SUCCESS)
    abort();
  packet.kernel_object = is("kernel_object", "null") ? 0 : packet.kernel_object + number("kernel_object", "0");
  if (is("kernel_object", "destroyed"))
    MUST(hsa_executable_destroy(executable));
  if (is("then", "own-kernel") || is("then", "own-data"))
    reuse(packet.kernel_object, is("then", "own-kernel"));
  pthread_t threads[8];
  for (long index = 0; index < number("threads", "1"); index++)
    pthread_create(&threads[index], NULL, dispatch, &packet);
  for (long index = 0; index < number("threads", "1"); index++)
    pthread_join(threads[index], NULL);
  if (is("queue", "cooperative"))
    dispatch(&packet);
  if (!is("kernel_object", "destroyed"))
    MUST(hsa_executable_destroy(executable));
}

int main(int count, char **words) {
  settings = words + (count > 1 ? 2 : 1);
  alarm(600);
  for (long round = 0; round < number("rounds", "1"); round++) {
    machine = start();
    if (setting("beside", NULL) && !dlopen(setting("beside", ""), RTLD_NOW))
      abort();
    hsa_executable_t executable = load(words[1]);
    if (number("count", "1"))
      use(executable);
    if (setting("rounds", NULL))
      MUST(hsa_shut_down());
  }
  puts("done");
  fflush(stdout);
  if (is("end", "fork") && fork())
    wait(NULL);
  if (is("end", "abruptly"))
    _exit(0);
  return number("exit", "0");
}
