# shellcheck shell=bash disable=SC2154,SC2016
echo "verify on one thread of a folder with no device code, against reading its files, in CPU time"

# without_code LABEL FOLDER: verify fails on such a folder.
without_code() {
  compare "$1" 0.5 1 cpu 5 sh -c '"$0" verify -j 1 "$1" | grep -q no-device-code' "$hsa_loader" "$2" \
    -- find "$2" -type f -exec cat {} +
}

without_code "C headers" /usr/include
without_code "compressed man pages" /usr/share/man
without_code "the Rust toolchain's libraries" "$(rustc --print target-libdir)"

echo "verify --no-code on one thread of a tar.gz file, against unpacking it first, in CPU time"
tar -C "${rocsparse%/*}" -cf - . | gzip -1 >"$scratch/libraries.tar.gz"
compare librocsparse 1 - cpu 3 "$hsa_loader" verify -j 1 --no-code "$scratch/libraries.tar.gz" \
  -- sh -c 'mkdir -p "$2" && tar -C "$2" -xzf "$1" && "$0" verify -j 1 --no-code "$2" && rm -r "$2"' \
  "$hsa_loader" "$scratch/libraries.tar.gz" "$scratch/unpacked"
rm "$scratch/libraries.tar.gz"
