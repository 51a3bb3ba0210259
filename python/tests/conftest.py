"""The tests take the installed package, the `hsa-loader` on the PATH, and the library that $SIMULATED_DRIVER names."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def command():
    def run(line, *more):
        ran = subprocess.run(["hsa-loader", *line.split(), *more], capture_output=True, text=True)
        ran.json = lambda: json.loads(ran.stdout)
        return ran

    return run
