// The sample kernel. It uses no HIP header, so plain clang compiles it; ci/fixtures builds saxpy.hsaco.
extern "C" __attribute__((global)) void saxpy(float a, const float *x, float *y, unsigned count) {
  unsigned i = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
               __builtin_amdgcn_workitem_id_x();
  if (i < count)
    y[i] += a * x[i];
}
