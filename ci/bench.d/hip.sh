# shellcheck shell=bash disable=SC2154
# shellcheck source=ci/fetching
source ci/fetching
driver=$(realpath "$release/libsimulated_driver.so")

# ratio LABEL MOST UNIT TURNS METER... -- COMMAND...: runs the command under `hsa-loader run` and alone, in turns. Each run
# prints a number, by itself or through the meter, and the turn with the median ratio counts. The quartiles follow it.
ratio() {
  local label=$1 most=$2 unit=$3 turns=$4 meter=()
  shift 4
  while [ "$1" != -- ]; do meter+=("$1") && shift; done
  for _ in $(seq "$turns"); do
    "${meter[@]}" env LD_PRELOAD="$driver" "$hsa_loader" run -- "${@:2}" 2>"$scratch/said" || { cat "$scratch/said" >&2; exit 1; }
    "${meter[@]}" env LD_PRELOAD="$driver" "${@:2}" 2>/dev/null
  done | paste - - | awk '{ print $1 / $2, $1, $2 }' | sort -n | awk -v label="$label" -v most="$most" -v unit="$unit" '
    { ratio[NR] = $1; ours[NR] = $2; alone[NR] = $3 }
    END { if (NR) {
      median = int((NR + 1) / 2)
      printf "  %-28s %11g %s, alone %11g %s, ratio %.2f (%.2f to %.2f)  at most %s: %s\n", label, ours[median], unit,
        alone[median], unit, ratio[median], ratio[int((NR + 3) / 4)], ratio[NR + 1 - int((NR + 3) / 4)], most,
        ratio[median] <= most + 0 ? "met" : "MISSED"
    } }'
}

clang-22 -x hip --cuda-device-only -nogpuinc -nogpulib -O2 --offload-arch=gfx90a -mcode-object-version=4 \
  -c tests/fixtures/src/sample.hip -o "$scratch/sample-4.hipfb"
clang-22 -x hip --cuda-device-only -nogpuinc -nogpulib -O2 --offload-arch=gfx90a \
  -c tests/fixtures/src/sample.hip -o "$scratch/sample.hipfb"
newest=$HSA_LOADER_TOOLS/rocm-7/root/usr
for hip in 5.2.3 6.3.3 7.2.4; do
  echo "HIP $hip under \`hsa-loader run\`, against HIP alone"
  case $hip in
    5.2.3) lib=/usr/lib/x86_64-linux-gnu bundle=sample-4 start=(env) ;;
    6.3.3) lib=${rocr_prefix[$hip]}/lib bundle=sample start=(env LD_LIBRARY_PATH="$lib") ;;
    *) lib=$newest/lib/x86_64-linux-gnu bundle=sample start=("$lib/ld-linux-x86-64.so.2" --library-path "$lib") ;;
  esac
  gcc -O2 -D__HIP_PLATFORM_AMD__ -isystem "$newest/include" benches/hip.c -o "$scratch/hip" \
    -Wl,--allow-shlib-undefined "$lib/libamdhip64.so"
  program=("${start[@]}" "$scratch/hip")
  ratio "<<<>>> and hipGetLastError" 1.1 ns 15 -- "${program[@]}" launch "$scratch/$bundle.hipfb"
  ratio "hipModuleLaunchKernel" 1.1 ns 15 -- "${program[@]}" module-launch "$scratch/$bundle.hipfb"
  ratio "<<<>>> on two threads" 1.1 ns 15 -- "${program[@]}" launch "$scratch/$bundle.hipfb" 2
  ratio "Each of 3,000 kept modules" 1.3 ns 5 -- "${program[@]}" modules "$scratch/$bundle.hipfb"
done

echo "A program that links rocBLAS and makes one call, from its start to its end"
once rocm-libraries unpack_rocm_libraries
usr=$HSA_LOADER_TOOLS/rocm-libraries/root/usr lib=$HSA_LOADER_TOOLS/rocm-libraries/root/usr/lib/x86_64-linux-gnu
g++ -O2 -D__HIP_PLATFORM_AMD__ -isystem "$usr/include" benches/rocblas.cpp -o "$scratch/rocblas" \
  -Wl,--allow-shlib-undefined "$lib/librocblas.so" "$lib/libamdhip64.so"
ROCBLAS_TENSILE_LIBPATH=$(echo "$lib"/rocblas/*/library)
export ROCBLAS_TENSILE_LIBPATH
for call in saxpy sgemm; do
  ratio "rocblas_$call" 1.15 s 21 "$scratch/measure" wall -- "$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$scratch/rocblas" "$call"
done
