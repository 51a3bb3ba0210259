"""What only Python has: buffers, exceptions, attributes and threads."""

import array
import mmap
import os
import pickle
import random
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import pytest

import hsa_loader

SAXPY = "examples/saxpy.hsaco"
SAMPLE = "tests/fixtures/gfx90a.hsaco"
FAULTY = "tests/fixtures/dwarf-5.hsaco"


def launch(**keywords):
    return hsa_loader.check_launch(
        SAXPY, **{"kernel": "saxpy", "target": "gfx942", "blocks": 4, "block": 256} | keywords
    )


def rules(report):
    return [finding.rule for finding in report.findings]


def test_every_kind_of_source_gives_the_same_findings():
    code = Path(FAULTY).read_bytes()
    every_other = memoryview(bytes(byte for byte in code for _ in range(2)))[::2]
    with open(FAULTY, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        for source in [Path(FAULTY), code, bytearray(code), array.array("I", code), every_other, mapped]:
            assert rules(hsa_loader.verify(source)) == rules(hsa_loader.verify(FAULTY)) != []


def test_a_path_that_is_not_unicode(tmp_path):
    path = tmp_path / os.fsdecode(b"\xff.hsaco")
    with pytest.raises(FileNotFoundError) as raised:
        hsa_loader.verify(path)
    assert raised.value.filename == str(path)
    path.write_bytes(Path(SAMPLE).read_bytes())
    assert hsa_loader.verify(path).to_dict()["summary"]["kernels"] == 2


def test_bad_input_is_a_finding():
    code, chance = Path(SAMPLE).read_bytes(), random.Random(1)
    for bad in [b"", b"text", code[:100]]:
        assert not hsa_loader.verify(bad).ok
        assert (len(hsa_loader.inspect(bad)), hsa_loader.inspect(bad).ok) == (0, False)
        assert not hsa_loader.check_launch(bad, kernel="k", target="gfx90a", blocks=1, block=1).ok
        assert not hsa_loader.disassemble(bad).ok
    verdicts = set()
    for _ in range(200):
        mutant = bytearray(code)
        mutant[chance.randrange(len(code))] = chance.randrange(256)
        report = hsa_loader.verify(mutant)
        assert report.ok == (report.to_dict()["summary"]["errors"] == 0)
        verdicts.add(report.ok)
    assert verdicts == {True, False}


def endless():
    nested = []
    nested.append(nested)
    return nested


@pytest.mark.parametrize(
    ("call", "exception", "words"),
    [
        (lambda: hsa_loader.verify("absent"), FileNotFoundError, "No such file or directory: 'absent'"),
        (lambda: hsa_loader.verify([SAXPY, "absent"]), FileNotFoundError, "'absent'"),
        (lambda: hsa_loader.verify(SAXPY, config="absent"), FileNotFoundError, "'absent'"),
        (lambda: hsa_loader.verify([]), ValueError, "no input"),
        (lambda: hsa_loader.verify(None), TypeError, "source: "),
        (lambda: hsa_loader.inspect(3), TypeError, "source: it must be a path, bytes or another buffer, not int"),
        (lambda: hsa_loader.verify(SAXPY, target="MI3000"), ValueError, "target: "),
        (lambda: hsa_loader.verify(SAXPY, allow="argument-overlaps"), ValueError, "`argument-overlap`"),
        (lambda: hsa_loader.verify(SAXPY, rocm=6.1), TypeError, "rocm: "),
        (lambda: hsa_loader.verify(SAXPY, jobs=0), ValueError, "jobs: "),
        (lambda: hsa_loader.verify(SAXPY, config="a", no_config=True), ValueError, "`no_config`"),
        (lambda: hsa_loader.inspect(SAXPY, kernel="other"), ValueError, "saxpy"),
        (lambda: launch(kernel="saxpi"), ValueError, "saxpy"),
        (lambda: launch(blocks=None), ValueError, "either `blocks` or `grid`"),
        (lambda: launch(grid=1), ValueError, "either `blocks` or `grid`"),
        (lambda: launch(block=None), ValueError, "block's size"),
        (lambda: launch(block=-1), ValueError, "block: it must not be negative"),
        (lambda: launch(block=256.0), TypeError, "block: "),
        (lambda: launch(block=(1, 1, 1, 1)), ValueError, "1 to 3 dimensions"),
        (lambda: launch(args="1"), TypeError, "args: it must be a list"),
        (lambda: launch(args=[object()]), TypeError, "buffer:"),
        (lambda: launch(args=[1 << 200]), ValueError, "128 bits"),
        (lambda: launch(args=endless()), ValueError, "nested"),
    ],
)
def test_wrong_usage_raises(call, exception, words):
    with pytest.raises(exception, match=re.escape(words)):
        call()


def test_the_arguments_of_a_dry_run():
    floats = "buffer:4096"
    assert launch().dry_run is None
    for factor in [2.0, 2, Fraction(1, 2), b"\0\0\0\x40", "unknown"]:
        report = launch(args=[factor, floats, floats, 1024])
        assert (rules(report), report.dry_run.inconclusive) == ([], False)
    assert rules(launch(args=[2.0, floats, "buffer:4092", 1024])) == ["write-outside-buffer"]
    assert launch(args=[2.0, None, floats, 1024]).to_dict() == launch(args=["2.0", "null", floats, "1024"]).to_dict()
    assert not launch(args=[2.0, None, floats, 1024]).ok
    assert not launch(args=[]).ok
    assert "inconclusive" in repr(launch(args=[2.0, floats, floats, "unknown"]))


def test_a_report_raises_its_errors_even_in_another_process():
    hsa_loader.verify(FAULTY, warn="register-not-allocated").raise_for_errors()
    report = hsa_loader.verify(FAULTY)
    with pytest.raises(hsa_loader.VerificationError, match=r"error\[register-not-allocated\]") as raised:
        report.raise_for_errors()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (str(copy), copy.report.ok, copy.report.errors) == (str(report), False, report.errors)


def test_the_declared_attributes_are_the_keys_of_the_json():
    kernel = hsa_loader.inspect(SAMPLE)[0]
    dry_run = launch(args=[2.0, None, None, 0]).dry_run
    for record in [kernel, kernel.arguments[0], hsa_loader.verify(FAULTY).findings[0], dry_run]:
        declared = type(record).__annotations__
        assert set(declared) == set(record.to_dict()) - {"arguments"}
        for key, annotation in declared.items():
            value = getattr(record, key)
            assert ("None" if value is None else type(value).__name__) in annotation.replace("Literal", "str"), key


def test_an_inspection_is_a_sequence():
    kernels = hsa_loader.inspect(SAMPLE)
    assert [kernel.name for kernel in kernels] == ["saxpy", "reverse"]
    assert isinstance(kernels, Sequence)
    assert (len(kernels), kernels[-1].lds_bytes, kernels[:1]) == (2, 256, [kernels[0]])


def test_reprs_and_what_was_not_checked():
    report = hsa_loader.verify(FAULTY, no_flow=True)
    assert repr(report) == "<Report failed: 1 error, 0 warnings (register-not-allocated)>"
    assert repr(report.findings[0]).startswith("Finding(rule='register-not-allocated', severity='error', ")
    assert report.not_checked == report.to_dict()["objects"][0]["not_checked"] != []
    assert repr(hsa_loader.inspect(SAMPLE)) == "<Inspection of 2 kernels, ok: 0 errors, 0 warnings>"
    assert repr(hsa_loader.inspect(SAMPLE)[0]).startswith("Kernel(name='saxpy', target='gfx90a', vgprs=4, ")


def test_a_report_on_nothing_is_inconclusive():
    report = hsa_loader.verify(SAMPLE, only="gfx1100")
    assert (report.ok, report.inconclusive, hsa_loader.verify(SAMPLE).inconclusive) == (True, True, False)
    assert repr(report).startswith("<Report inconclusive")


def test_a_listing_outlasts_its_file(tmp_path):
    for source in [tmp_path / "k.hsaco", tmp_path]:
        (tmp_path / "k.hsaco").write_bytes(Path(SAMPLE).read_bytes())
        report = hsa_loader.disassemble(source)
        (tmp_path / "k.hsaco").unlink()
        assert [function["name"] for function in report.to_dict()["functions"]] == ["saxpy", "reverse"]


def test_other_threads_run_while_it_works(tmp_path):
    # The call cannot end until another thread has written to the pipe. If it kept the GIL, none could.
    script = """if True:
        import sys, threading, hsa_loader
        def write():
            with open(sys.argv[1], "wb") as pipe:
                pipe.write(open(sys.argv[2], "rb").read())
        threading.Thread(target=write).start()
        hsa_loader.verify(sys.argv[1]).raise_for_errors()
    """
    os.mkfifo(tmp_path / "pipe")
    subprocess.run([sys.executable, "-c", script, tmp_path / "pipe", SAMPLE], check=True, timeout=60)


def test_a_report_is_shared_among_threads():
    report, seen = hsa_loader.verify(FAULTY), []
    threads = [threading.Thread(target=lambda: seen.append(report.to_dict())) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert seen == [report.to_dict()] * 4


def test_the_import_loads_nothing_slow():
    script = "import sys; before = set(sys.modules); import hsa_loader; print(*set(sys.modules) - before)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "hsa_loader._native" in loaded and not {"typing", "json", "re", "pathlib", "importlib.metadata"} & set(
        loaded
    )


def test_the_manuals_examples():
    blocks = re.findall(r"```python\n(.*?)```", Path("docs/python.md").read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
