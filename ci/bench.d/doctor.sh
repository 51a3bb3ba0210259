# shellcheck shell=bash disable=SC2154
echo "doctor with no path, against a program that starts HIP 6.3.3 and lists its GPUs, in wall time"
gcc -O2 tests/programs/visible_gpus.c -o "$scratch/visible-gpus"
unset VIRTUAL_ENV CONDA_PREFIX
for gpus in gfx942 gfx942,gfx942,gfx942,gfx942,gfx942,gfx942,gfx942,gfx942; do
  SIMULATED_GPUS=$gpus on_rocr 6.3.3 compare "$(tr , '\n' <<<"$gpus" | wc -l) of gfx942" - - wall 10 "$hsa_loader" doctor \
    -- "$scratch/visible-gpus" libamdhip64.so
done
