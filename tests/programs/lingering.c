// Starts ROCr, says so, and ends at the end of its input. With `fork`, a fork of it with a thread does the waiting.
// With `without`, ROCr must fail to start, and a thread does the waiting.
#include <hsa/hsa.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *linger(void *unused) {
  dprintf(1, "%d\n", getpid());
  while (getchar() != EOF) {
  }
  return unused;
}

int main(int count, char **words) {
  pthread_t thread;
  int goes_without = count > 1 && !strcmp(words[1], "without");
  alarm(600);
  if ((hsa_init() != HSA_STATUS_SUCCESS) != goes_without)
    return 3;
  if (count == 1) {
    linger(NULL);
  } else if (goes_without || fork() == 0) {
    pthread_create(&thread, NULL, linger, NULL);
    pthread_join(thread, NULL);
    _exit(0);
  }
  wait(NULL);
  return 0;
}
