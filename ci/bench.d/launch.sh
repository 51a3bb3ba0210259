# shellcheck shell=bash disable=SC2154
echo "Launches, against one uncontended lock"
"$(bench_program launch)" --bench --min-time 1
