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

int main(int count, char **words) {
  static double finished[MODULES + 1];
  size_t size;
  char *bytes = read_file(words[count - 1], &size);
  machine_t machine = start();
  for (int module = 0; module <= MODULES; module++) {
    hsa_executable_t executable = new_executable();
    hsa_code_object_reader_t reader;
    MUST(hsa_code_object_reader_create_from_memory(bytes, size, &reader));
    MUST(hsa_executable_load_agent_code_object(executable, machine.gpus[0], reader, NULL, NULL));
    MUST(hsa_executable_freeze(executable, NULL));
    finished[module] = microseconds();
  }
  printf("first %d: %.0f us each, last %d: %.0f us each, all %d: %.2f s\n", SAMPLE,
         (finished[SAMPLE] - finished[0]) / SAMPLE, SAMPLE, (finished[MODULES] - finished[MODULES - SAMPLE]) / SAMPLE,
         MODULES, (finished[MODULES] - finished[0]) / 1e6);
}
