"""Profiles that are call graphs, stacks or trees of JSON."""

import json
import marshal
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import perfloom as pf
from benchmarks.growth import case

_APEX_HEADER = '"process rank","node index","parent index","depth","name","calls","threads","total time(s)"\n'


def _saved(folder: Path, pieces: Iterable[str]) -> Path:
    (folder / "input").write_text("".join(pieces))
    return folder / "input"


def _converted(path: Path, format: str) -> Path:
    pf.write(pf.read(path), path.with_name("converted"), format=format)
    return path.with_name("converted")


def _callees(function: int, functions: int) -> list[int]:
    """A binary tree, in which every tenth function also calls its grandparent."""
    children = [each for each in (2 * function, 2 * function + 1) if each <= functions]
    return children + [function // 4] * (function % 10 == 0)


def _stack(leaf: int) -> list[str]:
    """Root first, in a binary tree."""
    return [f"f{leaf >> level}" for level in reversed(range(leaf.bit_length()))]


def _callgrind_body(functions: int) -> str:
    return "".join(
        f"fn=f{each}\n1 5\n" + "".join(f"cfn=f{to}\ncalls=1 1\n1 9\n" for to in _callees(each, functions))
        for each in range(1, functions + 1)
    )


@case(3000)
def callgrind_functions(folder: Path, size: int) -> Path:
    return _saved(folder, ["events: Ir\n", _callgrind_body(size)])


@case(100_000)
def callgrind_lines(folder: Path, size: int) -> Path:
    return _saved(folder, ["events: Ir Dr Dw\nfn=f\n", "+1 30 20 10\n" * size])


@case(15)
def callgrind_threads(folder: Path, size: int) -> Path:
    return _saved(folder, (f"thread: {each}\nevents: Ir\n{_callgrind_body(50)}" for each in range(size)))


@case(2000)
def gprof_functions(folder: Path, size: int) -> Path:
    entries = (
        f"[{each}] 1.0 0.05 0.18 1 f{each} [{each}]\n"
        + "".join(f"   0.05 0.04 1/1 f{to} [{to}]\n" for to in _callees(each, size))
        + f"{'-' * 47}\n"
        for each in range(1, size + 1)
    )
    return _saved(folder, ["index % time    self  children    called     name\n", *entries])


@case(1000)
def dot_functions(folder: Path, size: int) -> Path:
    return _converted(callgrind_functions(folder, size), "dot")


@case(2000)
def pstats_functions(folder: Path, size: int) -> Path:
    statistics: dict[Any, Any] = {
        ("a.py", each, f"f{each}"): (1, 1, 0.5, 1.4, {}) for each in range(1, size + 1)
    }
    for caller in statistics:
        for to in _callees(caller[1], size):
            statistics["a.py", to, f"f{to}"][-1][caller] = (1, 1, 0.5, 0.9)
    (folder / "input").write_bytes(marshal.dumps(statistics))
    return folder / "input"


def _perf_sample(thread: int, stack: list[str]) -> str:
    frames = "".join(f"\t{0x4000 + at:16x} {name}+0x8 (/bin/app)\n" for at, name in enumerate(stack[::-1]))
    return f"app {thread} 1.000001: 1000 cycles:\n{frames}\n"


@case(5000)
def perf_functions(folder: Path, size: int) -> Path:
    return _saved(folder, (_perf_sample(1, ["main", f"g{each // 50}", f"f{each}"]) for each in range(size)))


@case(20_000)
def perf_threads(folder: Path, size: int) -> Path:
    return _saved(folder, (_perf_sample(each + 1, _stack(64 + each % 64)) for each in range(size)))


@case(500_000)
def perf_line_length(folder: Path, size: int) -> Path:
    return _saved(folder, [_perf_sample(1, ["main"]), _perf_sample(1, ["f(" + "int, " * (size // 5) + ")"])])


@case(30_000)
def folded_functions(folder: Path, size: int) -> Path:
    return _saved(folder, (f"main;g{each // 50};f{each} 3\n" for each in range(size)))


@case(200_000)
def folded_depth(folder: Path, size: int) -> Path:
    return _saved(folder, ["a;b;" * (size // 2), "c 1\n"])


@case(10_000)
def pprof_functions(folder: Path, size: int) -> Path:
    return _converted(folded_functions(folder, size), "pprof")


@case(10_000)
def pprof_threads(folder: Path, size: int) -> Path:
    return _converted(perf_threads(folder, size), "pprof")


@case(20_000)
def speedscope_functions(folder: Path, size: int) -> Path:
    return _converted(folded_functions(folder, size), "speedscope")


@case(1000)
def speedscope_threads(folder: Path, size: int) -> Path:
    threads = [{"type": "sampled", "samples": [[each], [each]], "weights": [1, 2]} for each in range(size)]
    frames = [{"name": f"f{each}"} for each in range(size)]
    return _saved(folder, json.dumps({"shared": {"frames": frames}, "profiles": threads}))


@case(10_000)
def pyinstrument_samples(folder: Path, size: int) -> Path:
    records = [[["main\0a.py\x001", f"f{each}\0a.py\0{each}"], 0.001] for each in range(size)]
    return _saved(folder, json.dumps({"frame_records": records}))


@case(100)
def timemory_ranks(folder: Path, size: int) -> Path:
    value = {"entry": {"laps": 1, "repr_data": 0.5}}
    roots = [
        {"node": {"hash": 1, "prefix": f"f{n}", "inclusive": value, "exclusive": value}} for n in range(40)
    ]
    return _saved(folder, json.dumps({"timemory": {"wall_clock": {"mpi": [roots] * size}}}))


@case(100)
def apex_ranks(folder: Path, size: int) -> Path:
    rows = (f'{rank},{n},"[0]",{min(n, 1)},"f{n}",1,1,0.5\n' for rank in range(size) for n in range(50))
    return _saved(folder, [_APEX_HEADER, *rows])


@case(5000)
def apex_depth(folder: Path, size: int) -> Path:
    return _saved(folder, [_APEX_HEADER, *(f'0,{n},"[0]",{n},"f{n}",1,1,0.5\n' for n in range(size))])


@case(3000)
def hatchet_functions(folder: Path, size: int) -> Path:
    return _converted(folded_functions(folder, size), "hatchet")


@case(300)
def hatchet_metrics(folder: Path, size: int) -> Path:
    roots = [{"frame": {"name": f"f{n}"}, "metrics": {f"m{at}": 1 for at in range(size)}} for n in range(20)]
    return _saved(folder, json.dumps(roots))
