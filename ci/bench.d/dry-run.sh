# shellcheck shell=bash disable=SC2154
# shellcheck source=ci/fetching
source ci/fetching
folder=$(realpath "$scratch") driver=$(realpath "$release/libsimulated_driver.so") run=("$(realpath "$hsa_loader")" run)
newest=$HSA_LOADER_TOOLS/rocm-7/root/usr
g++ -O2 -shared -fPIC -isystem "$newest/include" benches/stopwatch.cpp -o "$folder/stopwatch.so"

median() { sort -n | awk '{ line[NR] = $0 } END { print line[int((NR + 1) / 2)] }'; }
count() { grep -oP "\"dry_run\":\{[^}]*?\"$1\":\K[0-9]+" "$folder/log"; }

# layered GPU COMMAND...: llama.cpp's tests exit with 1, since no kernel runs here. So the summary says whether all is well.
layered() {
  LD_PRELOAD=$driver SIMULATED_GPUS=$1 "${run[@]}" --log "$folder/log" -- "${@:2}" >"$folder/said" 2>&1 || true
  grep -q '"event":"summary".*"errors":0,' "$folder/log" || { tail "$folder/said" >&2; exit 1; }
}

# timed GPU COMMAND...: leaves the nanoseconds of each dispatch in the file `times`.
timed() { HSA_TOOLS_LIB=$folder/stopwatch.so STOPWATCH=$folder/times layered "$@"; }

# added LABEL MOST TURNS repeats|new GPU COMMAND...: the median dispatch with the dry run and without, in turns. The new
# launches are taken to be the slowest.
added() {
  local label=$1 most=$2 turns=$3 which=$4 all repeats
  for _ in $(seq "$turns"); do
    timed "${@:5}"
    all=$(count dispatches) repeats=$(count repeats)
    [ "$which" = new ] || [ $((10 * repeats)) -gt $((8 * all)) ] || { echo "$label: too few repeats" >&2; exit 1; }
    sort -rn "$folder/times" | if [ "$which" = new ]; then sed -n "1,$((all - repeats))p"; else cat; fi | median
    HSA_LOADER_NO_DRY_RUN=1 timed "${@:5}"
    median <"$folder/times"
  done | paste - - | awk '{ print $1 - $2, $1, $2 }' | median | awk -v label="$label" -v most="$most" '
    NF { printf "  %-48s %6d ns, without %4d ns, added %6d ns  at most %d: %s\n", label, $2, $3, $1, most, $1 <= most ? "met" : "MISSED" }'
}

echo "What the dry run and the record of arguments add to a dispatch, against \`run --no-dry-run\`"
gcc -O2 -isystem "${rocr_prefix[6.3.3]}/include" benches/layer.c -o "$folder/layer" -l:libhsa-runtime64.so.1
plain=(env LD_LIBRARY_PATH="${rocr_prefix[6.3.3]}/lib" "$folder/layer" tests/fixtures/launches.hsaco)
added "Plain HSA, a repeated launch" 30 9 repeats gfx90a "${plain[@]}" repeated
added "Plain HSA, a new launch" 10000 3 new gfx90a "${plain[@]}" new

clang-22 -x hip --cuda-device-only -nogpuinc -nogpulib -O2 --offload-arch=gfx90a --offload-arch=gfx942 \
  -c tests/fixtures/src/sample.hip -o "$folder/both.hipfb"
for hip in 6.3.3 7.2.4; do
  case $hip in
    6.3.3) lib=${rocr_prefix[$hip]}/lib start=(env LD_LIBRARY_PATH="$lib") ;;
    *) lib=$newest/lib/x86_64-linux-gnu start=("$lib/ld-linux-x86-64.so.2" --library-path "$lib") ;;
  esac
  gcc -O2 -D__HIP_PLATFORM_AMD__ -isystem "$newest/include" benches/hip.c -o "$folder/hip" \
    -Wl,--allow-shlib-undefined "$lib/libamdhip64.so"
  for gpu in gfx90a gfx942:large-bar; do
    added "HIP $hip, $gpu, a repeated launch" 30 9 repeats $gpu "${start[@]}" "$folder/hip" launch "$folder/both.hipfb"
    added "HIP $hip, $gpu, a graph's node" 30 9 repeats $gpu "${start[@]}" "$folder/hip" graph "$folder/both.hipfb"
    added "HIP $hip, $gpu, a new launch" 10000 3 new $gpu "${start[@]}" "$folder/hip" new-launch "$folder/both.hipfb"
  done
done

once rocm-libraries unpack_rocm_libraries
usr=$HSA_LOADER_TOOLS/rocm-libraries/root/usr lib=$HSA_LOADER_TOOLS/rocm-libraries/root/usr/lib/x86_64-linux-gnu
g++ -O2 -std=c++17 -D__HIP_PLATFORM_AMD__ -isystem "$usr/include" ci/false-alarms.d/rocblas.cpp -o "$folder/rocblas" \
  -Wl,--allow-shlib-undefined "$lib/librocblas.so" "$lib/libamdhip64.so"
ROCBLAS_TENSILE_LIBPATH=$(echo "$lib"/rocblas/*/library) added "rocBLAS, gfx942:large-bar, a new launch" 10000 1 new \
  gfx942:large-bar "$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$folder/rocblas"

once llama.cpp unpack_from_suite sid libggml0-backend-hip llama.cpp-tests
usr=$HSA_LOADER_TOOLS/llama.cpp/root/usr lib=$HSA_LOADER_TOOLS/llama.cpp/root/usr/lib/x86_64-linux-gnu
llama=("$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$usr"/libexec/*/llama.cpp-tests/test-backend-ops
  -b ROCm0 -o "RMS_NORM,SUM_ROWS,PAD,ARGMAX,SOFT_MAX")
# It looks for its backends in the current folder.
backends=("$lib"/ggml/backends*)
cd "${backends[0]}" || exit
for gpu in gfx90a:large-bar gfx1100; do
  added "llama.cpp, $gpu, a new launch" 10000 1 new $gpu "${llama[@]}"
done

echo "The elapsed time of llama.cpp's test-backend-ops, against \`run --no-dry-run\`"
TIMEFORMAT=%R
for _ in 1 2 3; do
  { time layered gfx90a:large-bar "${llama[@]}"; } 2>&1
  { time HSA_LOADER_NO_DRY_RUN=1 layered gfx90a:large-bar "${llama[@]}"; } 2>&1
done | paste - - | awk '{ print $1 / $2, $1, $2 }' | median | awk '
  NF { printf "  %.2f s, without %.2f s, ratio %.2f  at most 1.1: %s\n", $2, $3, $1, $1 <= 1.1 ? "met" : "MISSED" }'
