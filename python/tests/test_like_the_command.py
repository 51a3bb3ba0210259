"""Each call gives what the command gives for the same flags."""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import hsa_loader

SAXPY = "examples/saxpy.hsaco"
FAULTY = "tests/fixtures/dwarf-5.hsaco"
HOST = "tests/fixtures/libhost.so"
LAUNCHES = "tests/fixtures/launches.hsaco"
LAUNCH = {"kernel": "saxpy", "target": "gfx942", "blocks": 4, "block": 256}
HIDDEN = {"kernel": "every_hidden", "target": "gfx90a", "blocks": 1, "block": 1}

CALLS = [
    ("verify", SAXPY, {}),
    ("verify", "tests/fixtures", {"jobs": 1, "show_all": True}),
    ("verify", HOST, {"target": ["MI300X", "gfx90a,gfx1030"], "rocm": "5.2"}),
    ("verify", HOST, {"only": "gfx1030", "no_code": True}),
    ("verify", "examples", {"exclude": ["*.brig", "saxpy.*"], "capability": "missing-metadata"}),
    ("verify", FAULTY, {"no_flow": True, "non_strict": True, "warn": "register-not-allocated"}),
    ("verify", FAULTY, {"allow": ["register-not-allocated"], "deny": "warnings"}),
    ("verify", "README.md", {}),
    ("inspect", SAXPY, {"target": "gfx1100", "arguments": True}),
    ("inspect", LAUNCHES, {"sort": "VGPRs", "dynamic_lds": 32768}),
    ("inspect", HOST, {"kernel": "rev*", "metadata": True}),
    ("inspect", "examples/scale.brig", {"instructions": True}),
    ("inspect", "README.md", {}),
    ("check_launch", SAXPY, LAUNCH),
    ("check_launch", SAXPY, LAUNCH | {"block": (32, 33), "dynamic_lds": 65537, "arg_bytes": 24}),
    ("check_launch", SAXPY, LAUNCH | {"blocks": None, "grid": [1000]}),
    ("check_launch", SAXPY, LAUNCH | {"blocks": 10**30}),
    ("check_launch", SAXPY, LAUNCH | {"args": [2.0, "buffer:4000", "buffer:4000", 1001]}),
    ("check_launch", HOST, LAUNCH | {"target": "gfx90a", "within": "bundle 1"}),
    ("check_launch", LAUNCHES, HIDDEN),
    ("check_launch", LAUNCHES, HIDDEN | {"service": "none"}),
    ("check_launch", LAUNCHES, HIDDEN | {"service": ["hostcall", "heap"]}),
    ("check_launch", LAUNCHES, HIDDEN | {"kernel": "recursive", "stack": 1 << 20}),
    ("disassemble", SAXPY, {"kernel": "sax", "target": "gfx942"}),
    ("disassemble", FAULTY, {}),
]


def flags(keywords):
    for name, value in keywords.items():
        flag = "--arg" if name == "args" else "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, tuple):
            yield f"{flag}={value}"
        elif value is not None:
            yield from (f"{flag}={item}" for item in (value if isinstance(value, list) else [value]))


@pytest.mark.parametrize(("name", "source", "keywords"), CALLS)
def test_json_text_and_verdict(command, name, source, keywords):
    report = getattr(hsa_loader, name)(source, **keywords)
    line = [name.replace("_", "-"), source, *flags(keywords)]
    ran = command(*line, "--format=json")
    assert report.to_dict() == ran.json()
    assert [finding.to_dict() for finding in report.findings] == ran.json()["findings"]
    assert (report.ok, bool(report)) == (ran.returncode == 0,) * 2
    assert str(report) == command(*line).stdout.rstrip()


@pytest.mark.parametrize("name", ["verify", "inspect", "check_launch", "disassemble", "doctor"])
def test_each_flag_that_writes_no_file_is_a_keyword(command, name):
    listed = re.findall(r"^ +(?:-\w, )?--([\w-]+)", command(name.replace("_", "-"), "--help").stdout, re.MULTILINE)
    expected = {"args" if flag == "arg" else flag.replace("-", "_") for flag in listed}
    keywords = set(inspect.signature(getattr(hsa_loader, name)).parameters) - {"source", "paths"}
    assert keywords == expected - {"help", "format", "dump", "write_baseline"}


def test_several_sources_and_sarif(command):
    assert hsa_loader.verify([FAULTY, HOST]).to_sarif() == command(f"verify {FAULTY} {HOST} --format sarif").json()


def test_the_projects_settings_and_baseline(command, tmp_path, monkeypatch):
    shutil.copy(FAULTY, tmp_path / "k.hsaco")
    monkeypatch.chdir(tmp_path)
    command("verify k.hsaco --write-baseline known.json")
    (tmp_path / "pyproject.toml").write_text(f"[tool.hsa-loader]\nbaseline = {json.dumps('known.json')}")
    (tmp_path / "empty.toml").touch()
    for keywords, ok in [
        ({}, True),
        ({"no_baseline": True}, False),
        ({"no_config": True}, False),
        ({"config": "empty.toml"}, False),
        ({"no_config": True, "baseline": "known.json"}, True),
    ]:
        report = hsa_loader.verify("k.hsaco", **keywords)
        assert (report.ok, report.to_dict()) == (ok, command("verify k.hsaco --format json", *flags(keywords)).json())


@pytest.mark.parametrize("keywords", [{"wait": 600}, {"no_start": True, "exclude": "*.brig", "deny": "warnings"}])
def test_doctor(command, keywords):
    report = hsa_loader.doctor("examples", **keywords)
    ran = command("doctor examples --format json", *flags(keywords))
    assert (report.ok, report.to_dict()) == (ran.returncode == 0, ran.json())
    assert {gap["text"] for gap in ran.json()["not_checked"]} <= set(report.not_checked)


def test_doctor_has_the_command_start_the_runtime_on_a_gpu(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", os.environ["SIMULATED_DRIVER"])
    monkeypatch.setenv("SIMULATED_GPUS", "gfx90a")
    script = "import hsa_loader; print(hsa_loader.doctor('examples/saxpy.hsaco', wait=600))"
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "ROCr starts, and shows 1 GPU" in said, said


def test_the_version(command):
    assert command("--version").stdout.split() == ["hsa-loader", hsa_loader.__version__]
