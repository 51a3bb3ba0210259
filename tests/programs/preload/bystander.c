// Never uses ROCm, and prints what it can see of its own process. The libraries it is given are built from `chain.c`.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static void count(const char *folder) {
  int entries = 0;
  DIR *open = opendir(folder);
  while (readdir(open))
    entries++;
  closedir(open);
  printf("%s: %d\n", folder, entries);
}

static int print_library(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)size, (void)unused;
  if (!strstr(library->dlpi_name, "libhsa_loader_hip.so"))
    puts(library->dlpi_name);
  return 0;
}

static void probe(void *handle, const char *name) {
  errno = EDOM;
  int is_found = dlsym(handle, name) != NULL, is_errno_kept = errno == EDOM;
  const char *error = dlerror();
  printf("%s: found %d, errno kept %d, error %s\n", name, is_found, is_errno_kept, error ? strrchr(error, ' ') : "none");
}

int main(int words, char **libraries) {
  void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW), dlopen("libm.so.6", RTLD_NOW)};
  const char *names[] = {"hipMalloc", "puts", "cos", "no_such_name"};
  for (int index = 0; index < 16; index++)
    probe(handles[index / 4], names[index % 4]);
  for (int index = 1; index < words; index++)
    ((void (*)(void))dlsym(dlopen(libraries[index], RTLD_NOW), "pass_on"))();
  count("/proc/self/fd");
  count("/proc/self/task");
  dl_iterate_phdr(print_library, NULL);
}
