# shellcheck shell=bash disable=SC2154
for rocr in 5.2.3 6.3.3; do
  echo "A dispatch through the validation layer on ROCr $rocr, against a pass-through intercept queue"
  headers=${rocr_prefix[$rocr]}/include
  g++ -O2 -shared -fPIC -isystem "$headers" tests/programs/tool.cpp -o "$scratch/tool.so"
  gcc -O2 -isystem "$headers" benches/layer.c -o "$scratch/layer" -l:libhsa-runtime64.so.1
  HSA_TOOLS_LIB="$scratch/tool.so $release/libhsa_loader.so" \
    on_rocr "$rocr" "$scratch/layer" tests/fixtures/launches.hsaco "$scratch/tool.so"
  echo "A load beside 2,000 kept ones on ROCr $rocr, without the layer and with it"
  gcc -O2 -isystem "$headers" benches/modules.c -o "$scratch/modules" -l:libhsa-runtime64.so.1
  on_rocr "$rocr" "$scratch/modules" tests/fixtures/gfx90a.hsaco
  HSA_TOOLS_LIB=$release/libhsa_loader.so on_rocr "$rocr" "$scratch/modules" tests/fixtures/gfx90a.hsaco
done
