// Calls HIP through the PLT, as a program or as a plug-in. The variable WHEN can move the calls out of `main`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define HIP(name) name
#include "launch.h"

void launch(void) {
  load();
  launch_twice();
}

// Each leaves an error in the copy of HIP that it reaches.
void fail(void) { assert(hipMalloc(NULL, 1)); }
int fail_in_tail_call(void) { return hipMalloc(NULL, 1); }
void fail_by_default_lookup(void) { assert(((typeof(&hipMalloc))dlsym(RTLD_DEFAULT, "hipMalloc"))(NULL, 1)); }

static int is(const char *when) { return getenv("WHEN") && !strcmp(getenv("WHEN"), when); }

static void *launch_on_thread(void *unused) {
  launch_twice();
  return unused;
}

__attribute__((constructor)) static void at_load(void) {
  alarm(60);
  if (is("constructor"))
    launch();
  if (is("first-call"))
    assert(!hipMalloc(&memory, 1));
  if (is("awaited-thread")) {
    // The host has loaded the kernel, so this library's first call is on a thread for which `dlopen` waits.
    pthread_t thread;
    assert(sscanf(getenv("LOADED"), "%p %p", &kernel, &memory) == 2);
    assert(!pthread_create(&thread, NULL, launch_on_thread, NULL) && !pthread_join(thread, NULL));
  }
}

void publish_kernel(void) {
  char text[64];
  launch();
  sprintf(text, "%p %p", kernel, memory);
  setenv("LOADED", text, 1);
  setenv("WHEN", "awaited-thread", 1);
}

static pthread_barrier_t start;

static void *first_call(void *unused) {
  void *own;
  pthread_barrier_wait(&start);
  assert(!hipMalloc(&own, 1));
  return unused;
}

int main(void) {
  int status;
  if (is("exit")) {
    load();
    atexit(launch_twice);
  } else if (is("fork")) {
    if (!fork())
      launch();
    else
      assert(wait(&status) > 0 && !status);
  } else if (is("race")) {
    pthread_t threads[8];
    pthread_barrier_init(&start, NULL, 8);
    for (int index = 0; index < 8; index++)
      assert(!pthread_create(&threads[index], NULL, first_call, NULL));
    for (int index = 0; index < 8; index++)
      pthread_join(threads[index], NULL);
    launch();
  } else if (!is("constructor")) {
    launch();
  }
}
