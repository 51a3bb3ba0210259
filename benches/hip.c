// The cost of HIP's launches and loads, with the layer and without: `hip WORK BUNDLE [THREADS]`. The work is `launch`,
// `new-launch`, `module-launch`, `graph` or `modules`. It prints the nanoseconds of one. `ci/bench hip` and
// `ci/bench dry-run` run it, and docs/performance.md has the method.
#include <hip/hip_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MUST(call)                                                                                                     \
  do {                                                                                                                 \
    int status = (call);                                                                                               \
    if (status)                                                                                                        \
      fprintf(stderr, "%s gave %d\n", #call, status), exit(1);                                                         \
  } while (0)

enum { BATCHES = 100, BATCH = 256, MODULES = 3000 };

void **__hipRegisterFatBinary(const void *);
void __hipRegisterFunction(void **, const void *, const char *, const char *, int, void *, void *, void *, void *, int *);

static char image[1 << 20], saxpy;
static hipFunction_t function;
static void *buffer;
static const char *work;

static double nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Without a function, this is what `<<<>>>` compiles to, and the check that PyTorch makes after it.
static void launch(float factor, unsigned count, hipStream_t stream) {
  void *arguments[] = {&factor, &buffer, &buffer, &count};
  if (function) {
    MUST(hipModuleLaunchKernel(function, 4, 1, 1, 64, 1, 1, 0, stream, arguments, 0));
    return;
  }
  dim3 grid = {4, 1, 1}, block = {64, 1, 1};
  size_t lds = 0;
  __hipPushCallConfiguration(grid, block, lds, stream);
  __hipPopCallConfiguration(&grid, &block, &lds, &stream);
  hipLaunchKernel(&saxpy, grid, block, arguments, lds, stream);
  MUST(hipGetLastError());
}

static void launch_batch(float factor, hipStream_t stream) {
  for (unsigned count = 0; count < BATCH; count++)
    launch(factor, count, stream);
}

static hipGraphExec_t graph_of_a_batch(hipStream_t stream) {
  hipGraph_t graph;
  hipGraphExec_t runnable;
  MUST(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  launch_batch(2, stream);
  MUST(hipStreamEndCapture(stream, &graph));
  MUST(hipGraphInstantiate(&runnable, graph, 0, 0, 0));
  return runnable;
}

static void *time_launches(void *result) {
  double times[BATCHES];
  hipStream_t stream;
  MUST(hipStreamCreate(&stream));
  hipGraphExec_t graph = strcmp(work, "graph") ? 0 : graph_of_a_batch(stream);
  for (int batch = 0; batch < BATCHES; batch++) {
    double begun = nanoseconds();
    if (graph)
      MUST(hipGraphLaunch(graph, stream));
    else
      launch_batch(strcmp(work, "new-launch") ? 2 : batch, stream);
    times[batch] = (nanoseconds() - begun) / BATCH;
    MUST(hipStreamSynchronize(stream));
  }
  qsort(times, BATCHES, sizeof *times, compare);
  *(double *)result = times[BATCHES / 2];
  return 0;
}

static double time_modules(void) {
  double begun = nanoseconds();
  for (int index = 0; index < MODULES; index++) {
    hipModule_t module;
    MUST(hipModuleLoadData(&module, image));
    MUST(hipModuleGetFunction(&function, module, "saxpy"));
    launch(2, 1, 0);
  }
  return (nanoseconds() - begun) / MODULES;
}

int main(int count, char **words) {
  FILE *file = count > 2 ? fopen(words[2], "r") : 0;
  if (!file || !fread(image, 1, sizeof image, file))
    return 2;
  static const struct { unsigned magic, version; const void *image, *unused; } wrapper = {0x48495046, 1, image, 0};
  __hipRegisterFunction(__hipRegisterFatBinary(&wrapper), &saxpy, "saxpy", "saxpy", -1, 0, 0, 0, 0, 0);
  MUST(hipMalloc(&buffer, 1 << 20));
  hipModule_t module;
  work = words[1];
  if (!strcmp(work, "module-launch")) {
    MUST(hipModuleLoadData(&module, image));
    MUST(hipModuleGetFunction(&function, module, "saxpy"));
  }
  double times[2];
  pthread_t second;
  int has_second = count > 3 && atoi(words[3]) > 1;
  if (has_second)
    MUST(pthread_create(&second, 0, time_launches, &times[1]));
  if (!strcmp(work, "modules"))
    times[0] = time_modules();
  else
    time_launches(&times[0]);
  if (has_second)
    MUST(pthread_join(second, 0));
  printf("%.0f\n", times[0]);
}
