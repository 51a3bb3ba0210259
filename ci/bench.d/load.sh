# shellcheck shell=bash disable=SC2154
large=$(largest_object "$rocsparse" gfx1030)
for rocr in 5.2.3 6.3.3; do
  echo "Loading, against ROCr $rocr alone"
  SIMULATED_GPUS=gfx1030 on_rocr "$rocr" "$(bench_program load)" "a small object" tests/fixtures/gfx1030.hsaco 501
  SIMULATED_GPUS=gfx1030 on_rocr "$rocr" "$(bench_program load)" "librocsparse's largest" "$large" 31
done
