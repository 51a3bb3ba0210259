// Does not link HIP. It takes steps, each a word and its argument:
//   local LIBRARY, global LIBRARY   opens it
//   close LIBRARY                   closes it
//   call FUNCTION                   calls it in the library that was named last
//   launch WAY                      launches with functions that it looks up in this way
//   probe FUNCTION                  prints where `dlsym` finds it
//   error LIBRARY                   prints and clears the last error of this copy of HIP
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static void *look_up(const char *name);
#define HIP(name) ((typeof(&name))look_up(#name))
#include "launch.h"

static void *library;
static const char *way;

static void *look_up(const char *name) {
  void *found = NULL;
  if (!strcmp(way, "hipGetProcAddress"))
    assert(!((int (*)(const char *, void **, int, long, void *))dlsym(library, way))(name, &found, 600, 0, NULL));
  else if (!strcmp(way, "hipGetDriverEntryPoint"))
    assert(!((int (*)(const char *, void **, long, void *))dlsym(library, way))(name, &found, 0, &(int){0}));
  else if (!strcmp(way, "default"))
    found = dlsym(RTLD_DEFAULT, name);
  else if (!strcmp(way, "next"))
    found = dlsym(RTLD_NEXT, name);
  else
    found = dlsym(strcmp(way, "program") ? library : dlopen(NULL, RTLD_NOW), name);
  assert(found);
  return found;
}

int main(int count, char **words) {
  alarm(60);
  for (int at = 1; at < count; at += 2) {
    const char *step = words[at], *argument = words[at + 1];
    if (!strcmp(step, "local") || !strcmp(step, "global")) {
      library = dlopen(argument, RTLD_NOW | (*step == 'g' ? RTLD_GLOBAL : RTLD_LOCAL));
      assert(library || !puts(dlerror()));
    } else if (!strcmp(step, "close")) {
      void *open = dlopen(argument, RTLD_NOW | RTLD_NOLOAD);
      assert(!dlclose(open) && !dlclose(open));
    } else if (!strcmp(step, "call")) {
      ((void (*)(void))dlsym(library, argument))();
    } else if (!strcmp(step, "launch")) {
      way = argument;
      load();
      launch_twice();
    } else if (!strcmp(step, "probe")) {
      printf("%s %s\n", argument, dlsym(library, argument) && !dlerror() ? "found" : "missing");
      printf("by default %s\n", dlsym(RTLD_DEFAULT, argument) ? "found" : "missing");
    } else {
      // `dlvsym` gives HIP's own function.
      int (*last_error)(void) = dlvsym(dlopen(argument, RTLD_NOW | RTLD_NOLOAD), "hipGetLastError", "hip_4.2");
      printf("%s: %d\n", argument, last_error());
    }
  }
}
