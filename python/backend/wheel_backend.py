"""maturin's build backend, with the command and both layer libraries added to the wheel.

maturin builds one crate, and packs a folder of data beside it. So this builds the rest first, and fills that folder.
pip puts its `scripts` in an environment's bin and its `data` in the root, where `run` finds the libraries in ../lib.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Optional

import maturin

Settings = Optional[Mapping[str, Any]]

# The module's crate is among them so that the library's dependencies get the features that maturin will ask for. Only
# that crate and PyO3 are then compiled again.
PACKAGES = ["hsa-loader", "hsa-loader-capi", "hsa-loader-interposer", "hsa-loader-python"]
PLACES = {"hsa-loader": "scripts", "libhsa_loader.so": "data/lib", "libhsa_loader_hip.so": "data/lib"}

# It would warn that pip does not use it.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    if sys.platform != "linux":
        sys.exit("hsa-loader's wheel is for Linux. Elsewhere, `cargo install` builds the command.")
    if not shutil.which("cargo"):
        sys.exit("Building hsa-loader needs Rust 1.95 or later, and `cargo` is not on the PATH.")
    return []


get_requires_for_build_editable = get_requires_for_build_wheel


def cargo_flags(config_settings: Settings) -> list[str]:
    """Those of maturin's arguments that say what to build for."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    parser.add_argument("--target-dir")
    known, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(config_settings))
    return [f"--{name.replace('_', '-')}={value}" for name, value in vars(known).items() if value]


def build_programs(config_settings: Settings) -> dict[str, str]:
    """The path of each file that cargo has built, by its name."""
    command = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics", *cargo_flags(config_settings)]
    output = subprocess.check_output([*command, *(f"--package={name}" for name in PACKAGES)])
    paths = (path for line in output.splitlines() for path in json.loads(line).get("filenames", ()))
    return {Path(path).name: path for path in paths}


@contextmanager
def data_folder() -> Iterator[Path]:
    folder = Path(maturin.get_config()["data"])
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


@contextmanager
def programs_as_data(config_settings: Settings) -> Iterator[None]:
    built = build_programs(config_settings)
    with data_folder() as folder:
        for name, place in PLACES.items():
            (folder / place).mkdir(parents=True, exist_ok=True)
            subprocess.check_call([os.environ.get("STRIP", "strip"), "-o", folder / place / name, built[name]])
        yield


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings = None) -> str:
    with data_folder():
        return maturin.prepare_metadata_for_build_wheel(metadata_directory, config_settings)


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    with programs_as_data(config_settings):
        return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with programs_as_data(config_settings):
        return maturin.build_editable(wheel_directory, config_settings, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    with data_folder():
        return maturin.build_sdist(sdist_directory, config_settings)
