# shellcheck shell=bash disable=SC2154
echo "verify on two threads, against one, in wall time"

# on LABEL TURNS FILE
on() { compare "$1" 1.7 - wall "$2" "$hsa_loader" verify -j 2 "$3" -- "$hsa_loader" verify -j 1 "$3"; }

on librocsparse 7 "$rocsparse"
on xla_rocm_plugin.so 3 "$plugin"
