# shellcheck shell=bash disable=SC2154
for rocr in 5.2.3 6.3.3; do
  echo "A dispatch through the validation layer on ROCr $rocr, against a pass-through intercept queue"
  headers=${rocr_prefix[$rocr]}/include
  g++ -O2 -shared -fPIC -isystem "$headers" tests/programs/tool.cpp -o "$scratch/tool.so"
  gcc -O2 -isystem "$headers" benches/layer.c -o "$scratch/layer" -l:libhsa-runtime64.so.1
  HSA_TOOLS_LIB="$scratch/tool.so $release/libhsa_loader.so" \
    on_rocr "$rocr" "$scratch/layer" tests/fixtures/launches.hsaco "$scratch/tool.so"
done
