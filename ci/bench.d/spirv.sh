# shellcheck shell=bash disable=SC2154
echo "SPIR-V, against spirv-val"
tools=$HSA_LOADER_TOOLS/spirv/tools/bin module=$scratch/large.spv
ci/bench.d/large-spirv | "$tools/spirv-as" -o "$module" -
compare "28,100 functions" - - cpu 3 "$hsa_loader" verify -j 1 "$module" -- "$tools/spirv-val" "$module"
