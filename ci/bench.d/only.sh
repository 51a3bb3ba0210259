# shellcheck shell=bash disable=SC2154
echo "verify --only gfx1100 of hipBLASLt 7.2.4's folder, against the whole folder"
# shellcheck source=ci/fetching
source ci/fetching
once rocm-libraries unpack_rocm_libraries
folder=$HSA_LOADER_TOOLS/rocm-libraries/root/usr/lib/x86_64-linux-gnu/hipblaslt/library

# The time is in proportion to the code if the ratio is that of the sizes. The bound is half of that.
read -r bound aim < <("$hsa_loader" list "$folder" --format json | python3 -c '
import json, sys
sizes = {row["target"]: row["bytes"] for row in json.load(sys.stdin)["targets"]}
ratio = sum(sizes.values()) / sizes["gfx1100"]
print(round(ratio / 2), round(ratio))')
compare "1/$aim of the code" "$bound" "$aim" cpu 1 "$hsa_loader" verify -j 1 --only gfx1100 "$folder" \
  -- "$hsa_loader" verify -j 1 "$folder"
