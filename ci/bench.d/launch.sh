# shellcheck shell=bash disable=SC2154
echo "Launches, against one uncontended lock"
"$(bench_program launch)" --bench --min-time 1

driver=$(realpath "$release/libsimulated_driver.so")
newest=$HSA_LOADER_TOOLS/rocm-7/root/usr/lib/x86_64-linux-gnu
echo "A checked dispatch, against hipModuleLaunchKernel in the same process"
for hip in 6.3.3 7.2.4; do
  start=(env LD_LIBRARY_PATH="${rocr_prefix[6.3.3]}/lib")
  [ "$hip" = 7.2.4 ] && start=("$newest/ld-linux-x86-64.so.2" --library-path "$newest")
  LD_PRELOAD=$driver "${start[@]}" "$(bench_program dispatch)" "HIP $hip"
done
