// Kernels for dry runs: each has a mistake under some arguments, or only looks as if it had.
#include "prelude.h"

struct Span {
  float *data;
  int count;
};

struct Job {
  float scale;
  Span in, out;
};

__global__ void fill(float *out, float value, int count) {
  if ((int)item() < count)
    out[item()] = value; // fill's store
}

__global__ void unguarded(float *out) { out[item()] = 0; }

__global__ void copy(Job job) {
  if ((int)item() < job.out.count)
    job.out.data[item()] = job.scale * job.in.data[item()];
}

__global__ void rows(float *out, int width) {
  int index = __builtin_amdgcn_workgroup_id_x() * (unsigned)width + thread();
  out[index] = 0;
}

__global__ void previous(const float *in, float *out) { out[item()] = in[item() - 1]; }

__global__ void image(float *out, unsigned pitch) {
  unsigned y = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() + __builtin_amdgcn_workitem_id_y();
  out[y * pitch + item()] = 0;
}

__global__ void tile(float *out) {
  extern __shared__ float part[];
  part[thread()] = out[thread()];
  __builtin_amdgcn_s_barrier();
  out[thread()] = part[0];
}

__global__ void optional(float *out, const float *bias) { out[item()] = bias ? bias[item()] : 0; }

__global__ void from_the_end(float *end) { end[-1 - (long)item()] = 0; }

__global__ void biased(float *base, long bias) { base[bias + item()] = 0; }

__global__ void guarded(const int *count, float *out) {
  if ((int)item() < *count)
    out[item()] = 0;
}

__global__ void either(float *even, float *odd) { (thread() % 2 ? odd : even)[thread() / 2] = 0; }

__global__ void flagged(const bool *flag, float *out) { out[item()] = *flag; }

__global__ void only_stores(void **out, void *handle) { *out = handle; }

__global__ void chase(const float *const *table, float *out) {
  const float *next = *table;
  while (*next != 0)
    out[(long)*next++] = 0;
}

__global__ void endless(volatile float *out) {
  for (;;)
    *out = 0;
}
