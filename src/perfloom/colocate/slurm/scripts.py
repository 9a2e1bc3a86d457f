"""Users' batch scripts: their #SBATCH options and their interpreter."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from perfloom.errors import InputError, InvalidDataError

LARGEST_SCRIPT = 4 * 2**20  # Slurm's own limit, unless a site raises it

UNPLANNABLE = frozenset({"array", "clusters", "dependency", "hetjob", "packjob"})
SET_BY_PLAN = frozenset({
    "chdir", "comment", "cpus-per-task", "exclude", "exclusive", "hold", "job-name", "mem", "mem-per-cpu",
    "mincpus", "nodefile", "nodelist", "nodes", "ntasks", "ntasks-per-node", "overcommit", "oversubscribe",
    "partition", "quiet", "requeue", "test-only", "time", "wait", "wrap",
})  # fmt: skip
_KNOWN = sorted(
    {*UNPLANNABLE, *SET_BY_PLAN, "mem-per-gpu", "signal", "tasks-per-node"} - {"hetjob", "packjob"}
)
_DIRECTIVE = re.compile(r"#SBATCH|#SLURM")
_FOREIGN = re.compile(rb"(?m)^#(?:PBS|BSUB)\b")
# Unlike in a shell, a backslash also acts within single quotes, and a # within a word.
_PIECE = re.compile(r"""(?a)(\s+)|\\(.?)|"((?:\\.|[^"\\])*+)"|'((?:\\.|[^'\\])*+)'|([^\s\\"'#]+)|(.)""")
_FLAGS = "HOQsvW"  # short options without a value, which others may follow in one word
_LONG_NAMES = {
    "a": "array",
    "c": "cpus-per-task",
    "d": "dependency",
    "D": "chdir",
    "F": "nodefile",
    "H": "hold",
    "J": "job-name",
    "M": "clusters",
    "n": "ntasks",
    "N": "nodes",
    "O": "overcommit",
    "p": "partition",
    "Q": "quiet",
    "s": "oversubscribe",
    "t": "time",
    "w": "nodelist",
    "W": "wait",
    "x": "exclude",
    "tasks-per-node": "ntasks-per-node",
}


@dataclass(frozen=True)
class Option:
    name: str  # the long one, where it matters to a plan
    value: str
    words: tuple[str, ...]  # as written


@dataclass(frozen=True)
class Script:
    content: bytes
    interpreter: tuple[str, ...]
    options: tuple[Option, ...]
    has_foreign_options: bool  # of PBS or LSF, which sbatch would translate


def read_script(path: str) -> Script:
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise InvalidDataError("is no file")
        with Path(path).open("rb") as stream:
            return _script_of(stream.read(LARGEST_SCRIPT + 1))
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
    except InvalidDataError as error:
        raise InputError(path, str(error)) from None


def _script_of(content: bytes) -> Script:
    """Refuses what sbatch would, since the script runs as it is."""
    if len(content) > LARGEST_SCRIPT:
        raise InvalidDataError(f"has more than {LARGEST_SCRIPT >> 20} MiB, the limit for a batch script")
    if content.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        raise InvalidDataError("has a byte-order mark, which hides its #! line; run dos2unix on it")
    first, *lines = content.decode(errors="surrogateescape").split("\n")
    if not first.startswith("#!") or not first[2:].strip() or b"\0" in content:
        raise InvalidDataError("is no batch script: that is text whose first line is like #!/bin/bash")
    if b"\r\n" in content:
        raise InvalidDataError(
            "has Windows line ends, which neither Slurm nor a shell takes; run dos2unix on it"
        )
    words: list[str] = []
    for number, line in enumerate(lines, start=2):
        if directive := _DIRECTIVE.match(line):
            words += _words(line[directive.end() :], number)
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    # As the kernel does, this takes all that follows the interpreter as one argument.
    interpreter = tuple(first[2:].strip().split(maxsplit=1))
    return Script(content, interpreter, options_in(words), bool(_FOREIGN.search(content)))


def _words(text: str, line: int) -> Iterator[str]:
    pieces: list[str] = []
    for space, escaped, double, single, plain, stray in _PIECE.findall(text + " "):
        if stray in ('"', "'"):
            raise InvalidDataError(f"line {line}: no closing quotation")
        pieces.append(escaped + re.sub(r"\\(.)", r"\1", double + single) + plain)
        if space or stray:
            yield from filter(None, ["".join(pieces)])
            pieces = []
        if stray:
            return
    yield from filter(None, ["".join(pieces)])


def options_in(words: Iterable[str]) -> tuple[Option, ...]:
    groups: list[list[str]] = []
    for word in words:
        if joined := re.fullmatch(rf"-([{_FLAGS}]+)([A-Za-z].*)", word):
            groups += [[f"-{flag}"] for flag in joined[1]]
            word = f"-{joined[2]}"
        if not groups or re.match(r"-\D", word) or word.lower() in ("hetjob", "packjob"):
            groups.append([])
        groups[-1].append(word)
    options = []
    for first, *rest in groups:
        if first.startswith("--"):
            name, _, value = first[2:].partition("=")
            # Any beginning of a name will do for sbatch, and --depend is common. Of several, the shortest.
            name = min((it for it in _KNOWN if name and it.startswith(name)), key=len, default=name)
        else:
            name, value = (first[1:2], first[2:]) if first.startswith("-") else (first.lower(), "")
        options.append(Option(_LONG_NAMES.get(name, name), value or " ".join(rest), (first, *rest)))
    return tuple(options)
