# shellcheck shell=bash disable=SC2154
echo "The Python module as pip installs it, against the library's own time for one small kernel"
/usr/bin/python3 -m venv --clear "$scratch/environment"
"$scratch/environment/bin/pip" install -q .
cargo build --quiet --locked --release -p python-development --example library_time
object=$(realpath "$(largest_object examples/saxpy.hsaco gfx90a)")
timer=("$(realpath -s "$scratch/environment/bin/python")" "$PWD/python/development/module_time.py")
library_time=$(realpath "$release/examples/library_time")
# Outside the checkout, where `verify` looks for settings and finds none.
cd "$(mktemp -d)" || exit
"${timer[@]}" "$library_time" "$object"
rmdir "$PWD"
