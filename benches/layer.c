// The time of one dispatch through the validation layer, beside an intercept queue that only passes packets on.
// `ci/bench layer` and `ci/bench dry-run` run it, and docs/performance.md has the method.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <time.h>

#include "../tests/programs/support.h"

enum { ROUNDS = 400, BATCH = 1024, SLOTS = 4096, KERNARG_BYTES = 512, KERNELS = 2, MOST_THREADS = 2 };
enum { BLOCK = 256, DYNAMIC_LDS = BLOCK * 8, DYNAMIC_LDS_AT = 120 };
enum { PASS_THROUGH, LAYER };

// The kernels of launches.hip, and where their hidden arguments start.
static const char *const names[KERNELS] = {"eight.kd", "every_hidden.kd"};
static const size_t hidden_at[KERNELS] = {56, 16};

typedef struct {
  float *a, *b, *out;
  unsigned count;
  short step;
} eight_t;

static machine_t machine;
static float *buffer;
static bool are_new;
static int rounds = ROUNDS;
static hsa_kernel_dispatch_packet_t packets[KERNELS];
static __typeof__(&hsa_queue_create) create[2];
static void (*hold)(bool);
static pthread_barrier_t together;
static double times[2][MOST_THREADS * ROUNDS];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

// The simulated GPU would compete for the cores and the ring's cache lines, so it stands still during a batch.
static void meet(long thread, bool held) {
  pthread_barrier_wait(&together);
  if (thread == 0)
    hold(held);
  pthread_barrier_wait(&together);
}

static double time_batch(hsa_queue_t *queue, char *kernarg, hsa_signal_t done, int batch) {
  float *out = buffer + (are_new ? 2 * batch : 0);
  double start = now();
  for (int index = 0; index < BATCH; index++) {
    hsa_kernel_dispatch_packet_t packet = packets[index % KERNELS];
    char *arguments = packet.kernarg_address = kernarg + index * KERNARG_BYTES;
    packet.grid_size_x = (index + 1) * BLOCK;
    packet.completion_signal.handle = index == BATCH - 1 ? done.handle : 0;
    char *hidden = arguments + hidden_at[index % KERNELS];
    if (index % KERNELS == 0)
      *(eight_t *)arguments = (eight_t){buffer, buffer, out, 0, 1};
    else
      *(float **)arguments = out;
    *(hidden_t *)hidden = hidden_for(index + 1, BLOCK);
    *(uint32_t *)(hidden + DYNAMIC_LDS_AT) = DYNAMIC_LDS;
    submit(queue, &packet);
  }
  return (now() - start) / BATCH;
}

static void *work(void *data) {
  long thread = (long)data;
  hsa_queue_t *queues[2];
  hsa_signal_t done;
  void *kernarg;
  for (int side = 0; side < 2; side++)
    MUST(create[side](machine.gpus[0], SLOTS, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX, &queues[side]));
  MUST(hsa_signal_create(0, 0, NULL, &done));
  MUST(hsa_memory_allocate(machine.kernarg, BATCH * KERNARG_BYTES, &kernarg));
  memset(kernarg, 0, BATCH * KERNARG_BYTES);
  for (int batch = 0; batch < 2 * rounds; batch++) {
    hsa_signal_store_relaxed(done, 1);
    meet(thread, true);
    times[batch % 2][thread * rounds + batch / 2] = time_batch(queues[batch % 2], kernarg, done, batch);
    meet(thread, false);
    wait_for(done);
  }
  for (int side = 0; side < 2; side++)
    MUST(hsa_queue_destroy(queues[side]));
  return NULL;
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count) {
  qsort(values, count, sizeof *values, compare);
  return values[count / 2];
}

// `layer OBJECT TOOL`. The tool is loaded before the layer, so the layer never sees its queues.
// `layer OBJECT repeated|new` only makes such launches, on one thread, for a tool to time.
int main(int count, char **words) {
  size_t size;
  char *bytes = read_file(words[count - 2], &size);
  machine = start();
  are_new = !strcmp(words[count - 1], "new");
  bool is_timed_by_tool = are_new || !strcmp(words[count - 1], "repeated");
  create[PASS_THROUGH] = is_timed_by_tool ? hsa_queue_create : dlsym(dlopen(words[count - 1], RTLD_NOW), "tool_queue_create");
  create[LAYER] = hsa_queue_create;
  hold = dlsym(RTLD_DEFAULT, "simulated_driver_hold");
  hsa_executable_t executable = new_executable();
  hsa_code_object_reader_t reader;
  MUST(hsa_code_object_reader_create_from_memory(bytes, size, &reader));
  MUST(hsa_executable_load_agent_code_object(executable, machine.gpus[0], reader, NULL, NULL));
  MUST(hsa_executable_freeze(executable, NULL));
  MUST(hsa_memory_allocate(machine.device, 2 * BATCH * BLOCK * sizeof *buffer, (void **)&buffer));
  for (int kernel = 0; kernel < KERNELS; kernel++) {
    packets[kernel] = packet_for(executable, machine.gpus[0], names[kernel], 1, BLOCK);
    packets[kernel].group_segment_size += DYNAMIC_LDS;
  }
  rounds = is_timed_by_tool ? 25 : ROUNDS;

  for (long threads = 1; threads <= (is_timed_by_tool ? 1 : MOST_THREADS); threads++) {
    pthread_t handles[MOST_THREADS];
    pthread_barrier_init(&together, NULL, threads);
    for (long thread = 0; thread < threads; thread++)
      pthread_create(&handles[thread], NULL, work, (void *)thread);
    for (long thread = 0; thread < threads; thread++)
      pthread_join(handles[thread], NULL);
    pthread_barrier_destroy(&together);
    double theirs = median(times[PASS_THROUGH], threads * rounds), ours = median(times[LAYER], threads * rounds);
    printf("  %ld %s: pass-through %.0f ns, layer %.0f ns, added %.0f ns, ratio %.2f\n", threads,
           threads == 1 ? "thread" : "threads", theirs, ours, ours - theirs, ours / theirs);
  }
}
