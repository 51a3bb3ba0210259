"""module_time.py LIBRARY_TIME OBJECT: times the import, and each call beside the library's own. The least time counts."""

import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import hsa_loader

IMPORT = "import time; start = time.perf_counter(); import hsa_loader; print(time.perf_counter() - start)"
TURNS = 50
CALLS = 200


def judged(value: float, most: int) -> str:
    return f"under {most}: {'met' if value < most else 'MISSED'}"


def main(library_time: str, path: str) -> None:
    least = 1e3 * min(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(TURNS))
    print(f"  {'import hsa_loader':42} {least:6.1f} ms  {judged(least, 20)}")

    code = Path(path).read_bytes()
    arguments: list[object] = [2.0, "buffer:4096", "buffer:4096", 1024]

    def launch(args: "list[object] | None") -> bool:
        return hsa_loader.check_launch(code, kernel="saxpy", target="gfx90a", blocks=4, block=256, args=args).ok

    calls: list[tuple[str, str, Callable[[], object]]] = [
        ("verify", "", lambda: hsa_loader.verify(code).ok),
        ("verify", " with no_config", lambda: hsa_loader.verify(code, no_config=True).ok),
        ("verify", " and read the findings", lambda: hsa_loader.verify(code).findings),
        ("inspect", "", lambda: hsa_loader.inspect(code).ok),
        ("inspect", " and read a kernel", lambda: hsa_loader.inspect(code)[0].vgprs),
        ("check_launch", "", lambda: launch(None)),
        ("dry run", "", lambda: launch(arguments)),
        ("disassemble", "", lambda: str(hsa_loader.disassemble(code))),
    ]
    with subprocess.Popen([library_time, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as library:
        assert library.stdin and library.stdout
        for name, detail, call in calls:
            alone = ours = float("inf")
            for _ in range(TURNS):
                print(name, file=library.stdin, flush=True)
                alone = min(alone, 1e6 * float(library.stdout.readline()))
                ours = min(ours, 1e6 * min(timeit.repeat(call, number=1, repeat=CALLS)))
            times = f"{ours:6.1f} µs, library {alone:6.1f} µs, added {ours - alone:5.1f} µs"
            print(f"  {name + detail:42} {times}  {judged(ours - alone, 50)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
