/* hsa_api_trace.h has inline functions that copy tables. */
#pragma once
#include <stddef.h>
void *memcpy(void *, const void *, size_t);
void *memset(void *, int, size_t);
