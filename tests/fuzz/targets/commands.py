"""The commands, on runs that are valid and strange. A sample's name is the command, and its text the run."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout, suppress

import perfloom as pf
from perfloom.cli.main import run
from tests.fuzz import target
from tests.support.builders import TraceBuilder, profile_of

_RANKS = 3
# Rank, event, duration, and a peer or root.
_STEP = """0 work 40 0
1 work 90 0
0 send 5 1
1 receive 5 0
2 isend 1 0
0 irecv 1 2
0 wait 60 0
2 wait 3 0
2 gap 9 0
0 allreduce 20 0
1 allreduce 20 0
2 allreduce 99 0
1 bcast 4 1
"""
_EVENTS = "0 MPI_Init 9 0\n1 MPI_Init 9 0\n" + _STEP * 3
_TRACE_COMMANDS = [
    *(f"trace {name} A" for name in ("efficiency", "waits", "critical-path", "comm", "time-profile")),
    *(f"trace {name} A" for name in ("imbalance", "idle", "overlap", "iterations", "lateness")),
    "trace what-if A --balance work --ideal-network",
    "trace clocks A -o OUT.prv",
    "trace cut A --start 50ns --end 300ns -o OUT.chrome.json",
    "report A -o OUT.html",
]
_COSTS = "main 1 1\nmain;solve 8 6\nmain;solve;MPI_Wait 0 2\nmain;solve;solve 3 3\nMPI_Init 1 1\n"
_PROFILE_COMMANDS = [
    "report A B -o OUT.html",
    "tree A",
    "diff B A --fail-above 5 -o OUT.html",
    "diff A B --shares --paths",
    "compare A B -o OUT.html",
    "scaling B A A --sizes 1,2,4",
    "trace runs A B",
    *(f"convert A -o OUT.{suffix}" for suffix in ("folded", "speedscope", "pprof", "dot", "hatchet.json")),
]


def _trace(text):
    builder, requests = TraceBuilder(_RANKS), [[] for _ in range(_RANKS)]
    for rank, event, duration, peer in re.findall(r"(?ma)^(\d+?) (\w+) (\d{1,13}) (\d+?)$", text):
        rank, peer, duration = int(rank[-1]) % _RANKS, int(peer[-1]) % _RANKS, int(duration)
        line = builder[rank]
        if event in ("send", "receive", "isend", "irecv"):
            requests[rank] += filter(None, [getattr(line, event)(peer, duration)])
        elif event in ("allreduce", "bcast"):
            line.collective(event, duration, root=peer if event == "bcast" else -1)
        elif event == "wait":
            line.wait(*requests[rank], duration=duration)
            requests[rank].clear()
        elif event == "gap":
            line.now += duration
        else:
            line.call(event, duration)
    builder[0].call("exit", 0)
    return builder.build()


def _profile(text):
    rows = re.findall(r"(?ma)^(.+) ([\d.e-]+) ([\d.e-]+)$", text)
    with suppress(ValueError):
        return profile_of({"main": [0, 0]} | {path: [float(a), float(b)] for path, a, b in rows})
    raise pf.UsageError("no number")


def _command(build, original):
    def parse(path):
        folder = path.parent / "runs"
        folder.mkdir(exist_ok=True)
        text = path.read_bytes().decode(errors="replace")
        pf.write(build(text), folder / "A", format="perfloom")
        if not (folder / "B").exists():
            pf.write(build(original), folder / "B", format="perfloom")
        words = [str(folder / word) if word[0].isupper() else word for word in path.name.split()]
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
            status = run(words)
        assert status < 2 or text != original, messages.getvalue()

    return parse


def _samples(folder, commands, text):
    for command in commands:
        (folder / command).write_text(text)
        yield folder / command


@target(_command(_trace, _EVENTS))
def trace_commands(folder):
    return _samples(folder, _TRACE_COMMANDS, _EVENTS)


@target(_command(_profile, _COSTS))
def profile_commands(folder):
    return _samples(folder, _PROFILE_COMMANDS, _COSTS)
