# shellcheck shell=bash disable=SC2154
echo "BRIG, against HSAILasm -validate"
awk '/^prog kernel/ { in_kernel = 1 } in_kernel { kernel = kernel $0 "\n"; next } 1
  END { for (n = 0; n < 10000; n++) { copy = kernel; sub(/every_format/, "&_" n, copy); printf "%s", copy } }' \
  benches/every_format.hsail >"$scratch/large.hsail"
module=$scratch/large.brig
HSAILasm -enable-comments "$scratch/large.hsail" -o "$module"
compare "10,000 kernels" 10 20 cpu 5 "$hsa_loader" verify -j 1 "$module" -- HSAILasm -validate "$module"
