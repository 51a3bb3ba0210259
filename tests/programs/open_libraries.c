// Takes pairs of a library and a function. Opens each library as Python's ctypes does, and calls the function with 0,
// unless it is `-`.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
  for (int at = 1; at + 1 < count; at += 2) {
    void *library = dlopen(words[at], RTLD_NOW);
    if (!library) {
      puts(dlerror());
      return 1;
    }
    if (*words[at + 1] != '-' && ((int (*)(int))dlsym(library, words[at + 1]))(0))
      return 2;
  }
  return 0;
}
