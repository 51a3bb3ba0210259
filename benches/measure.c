// `measure cpu|wall COMMAND...` prints the seconds that a command takes: user plus system time, or elapsed time.
// A short command runs again and again for a quarter of a second, and the figure is the mean. Its output is dropped.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

static double wall(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static double cpu(void) {
  struct rusage used;
  getrusage(RUSAGE_CHILDREN, &used);
  return used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

int main(int count, char **words) {
  if (count < 3)
    return 2;
  double (*now)(void) = strcmp(words[1], "wall") ? cpu : wall, start = now();
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  posix_spawn_file_actions_addopen(&quiet, 1, "/dev/null", O_WRONLY, 0);
  int runs = 0, status;
  for (pid_t child; now() - start < 0.25; runs++)
    if (posix_spawnp(&child, words[2], &quiet, NULL, words + 2, environ) || waitpid(child, &status, 0) < 0 || status) {
      fprintf(stderr, "measure: %s failed\n", words[2]);
      return 1;
    }
  printf("%f\n", (now() - start) / runs);
}
