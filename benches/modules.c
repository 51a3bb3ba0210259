// The time of one load in a process that keeps what it has loaded: `modules OBJECT`, with the layer and without.
// `ci/bench layer` runs it, and docs/performance.md has the method.
#include <time.h>

#include "../tests/programs/support.h"

enum { MODULES = 2000, SAMPLE = 200 };

static double microseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
  qsort(values, SAMPLE, sizeof *values, compare);
  return values[SAMPLE / 2];
}

int main(int count, char **words) {
  static double times[MODULES];
  size_t size;
  char *bytes = read_file(words[count - 1], &size);
  machine_t machine = start();
  for (int module = 0; module < MODULES; module++) {
    double begun = microseconds();
    hsa_executable_t executable = new_executable();
    hsa_code_object_reader_t reader;
    MUST(hsa_code_object_reader_create_from_memory(bytes, size, &reader));
    MUST(hsa_executable_load_agent_code_object(executable, machine.gpus[0], reader, NULL, NULL));
    MUST(hsa_executable_freeze(executable, NULL));
    times[module] = microseconds() - begun;
  }
  printf("  the first %d: %.0f us each, the last %d: %.0f us each\n", SAMPLE, median(times), SAMPLE,
         median(times + MODULES - SAMPLE));
}
