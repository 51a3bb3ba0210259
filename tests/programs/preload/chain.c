// One of a chain of libraries, each of which finds the next with `dlsym`. With WRAP_MALLOC it also finds `malloc` and
// `strlen` that way, on their first use, and gives up if the search comes back to them.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void pass_on(void) {
  void (*next)(void) = dlsym(RTLD_NEXT, "pass_on");
  printf("link %d %s itself by default\n", LINK, dlsym(RTLD_DEFAULT, "pass_on") ? "finds" : "misses");
  if (next)
    next();
}

#ifdef WRAP_MALLOC
static void *find(const char *name) {
  static volatile int is_searching;
  if (is_searching++)
    abort();
  void *found = dlsym(RTLD_NEXT, name);
  is_searching--;
  return found;
}

#define WRAP(type, name, parameters, arguments)                                                                        \
  type name parameters {                                                                                               \
    static type(*next) parameters;                                                                                     \
    if (!next)                                                                                                         \
      next = find(#name);                                                                                              \
    return next arguments;                                                                                             \
  }
WRAP(void *, malloc, (size_t size), (size))
WRAP(size_t, strlen, (const char *text), (text))
WRAP(int, strcmp, (const char *one, const char *other), (one, other))
WRAP(int, bcmp, (const void *one, const void *other, size_t size), (one, other, size))
WRAP(void *, memcpy, (void *to, const void *from, size_t size), (to, from, size))
WRAP(int, dl_iterate_phdr, (void *visit, void *data), (visit, data))
#endif

#ifdef WRAP_DLSYM
// As an overlay or a GPU's virtualiser does.
void *dlsym(void *handle, const char *name) {
  printf("dlsym %s\n", name);
  return ((typeof(&dlsym))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"))(handle, name);
}
#endif

#ifdef RESOLVE
// The dynamic loader runs the resolver before it has relocated the preloaded libraries.
static void found(void) { puts("the resolver found `puts`"); }
static void *resolve(void) { return dlsym(RTLD_DEFAULT, "puts") ? found : abort; }
static void resolved(void) __attribute__((ifunc("resolve")));
__attribute__((constructor)) static void call_resolved(void) { resolved(); }
#endif
