# shellcheck shell=bash disable=SC2154
echo "verify --no-code, against LLVM's metadata verifier"
read -ra llvm_flags <<<"$(llvm-config-22 --cppflags --ldflags | tr '\n' ' ')"
g++ -O2 -std=c++17 -fno-rtti "${llvm_flags[@]}" benches/llvm_verify.cpp -o "$scratch/llvm_verify" \
  -Wl,-Bstatic -lLLVMBinaryFormat -lLLVMTargetParser -lLLVMSupport -lLLVMDemangle -Wl,-Bdynamic -lz -l:libzstd.so.1

verify=("$hsa_loader" verify -j 1 --no-code)
compare librocsparse 10 20 cpu 5 "${verify[@]}" "$rocsparse" -- "$scratch/llvm_verify" "$rocsparse"
compare xla_rocm_plugin.so 2.5 4 cpu 3 "${verify[@]}" "$plugin" -- "$scratch/llvm_verify" "$plugin"
compare "  with hashes and the code walk, --no-flow" 1 1.5 cpu 3 "$hsa_loader" verify -j 1 --no-flow "$plugin" \
  -- "$scratch/llvm_verify" "$plugin"
compare "  with everything" - - cpu 1 "$hsa_loader" verify -j 1 "$plugin" -- "$scratch/llvm_verify" "$plugin"
