// Uses HIP if it is there.
#include <stdio.h>

__attribute__((weak)) int hipInit(unsigned flags);

int main(void) { puts(hipInit && !hipInit(0) ? "GPU" : "CPU"); }
