// Opens a library as Python's `import` does, and prints why it cannot.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
  if (count == 2 && dlopen(words[1], RTLD_NOW))
    return 0;
  puts(dlerror());
  return 1;
}
