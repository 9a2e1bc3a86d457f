"""Where instructions come from, as `llvm-symbolizer` tells it: the same code that LLVM's profiles rest on."""

import os
import shutil
from pathlib import Path

import polars as pl

from perfloom import process
from perfloom._native.arrays import Ints
from perfloom.errors import InputError, MissingDependencyError
from perfloom.formats.source import decode_name
from perfloom.pgo.samples.profile import LINE_MASK
from perfloom.scratch import scratch_file

_PROGRAM = "llvm-symbolizer"
_PATIENCE_S = 3600
# These would change its output, and have it ask servers for debug information.
_UNWANTED = ("LLVM_SYMBOLIZER_OPTS", "DEBUGINFOD_URLS")
_FRAME = (
    r"(?<function>.+)\n  Filename: .*\n"
    r"(?:  Function start filename: .*\n)?(?:  Function start line: (?<first>\d+)\n)?"
    r"(?:  Function start address: .*\n)?"
    r"  Line: (?<line>\d+)\n  Column: (?<column>\d+)(?:\n  Discriminator: (?<encoded>\d+))?"
)


def inline_stacks(binary: Path, addresses: Ints) -> tuple[pl.Series, pl.DataFrame]:
    """Each address's `stack`, a number, and the stacks' frames from the outermost in.

    A frame has `function`, `line` (as an offset), `column`, `encoded` (DWARF's discriminator) and
    `vague` (the compiler has merged code of several lines). Stacks without debug lines have no frames.
    """
    answers = pl.Series(_ask(binary, addresses).split("\n\n")[:-1], dtype=pl.String)
    if len(answers) != len(addresses):
        raise InputError(binary, f"{_PROGRAM} answered for {len(answers)} of {len(addresses)} addresses")
    stack = answers.rank("dense").cast(pl.Int64).alias("stack")
    frames = (
        pl.DataFrame([stack, answers.alias("text")])
        .unique("stack")
        .sort("stack")
        .with_columns(pl.col("text").str.extract_all(_FRAME).list.reverse())
        .explode("text")
        .select("stack", pl.col("text").str.extract_groups(_FRAME))
        .unnest("text")
        .with_columns(pl.col("first", "line", "column", "encoded").cast(pl.Int64))
        .filter(pl.col("first").is_not_null().all().over("stack"))
    )
    return stack, frames.select(
        "stack",
        "function",
        (pl.col("line") - pl.col("first")) & LINE_MASK,
        "column",
        pl.col("encoded").fill_null(0),
        vague=pl.col("line") == 0,
    )


def base_discriminator(encoded: pl.Expr) -> pl.Expr:
    """The first of the numbers that LLVM packs into one: it tells apart the blocks of a line."""
    return pl.when(encoded % 2 == 1).then(0).otherwise(_unpacked(encoded // 2))


def duplication_factor(encoded: pl.Expr) -> pl.Expr:
    """The second: how many turns of the source's loop one turn of an unrolled or vectorised loop makes."""
    rest = encoded // pl.when(encoded % 2 == 1).then(2).when(encoded & 0x40 > 0).then(2**14).otherwise(2**7)
    return base_discriminator(rest).clip(1)


def _unpacked(bits: pl.Expr) -> pl.Expr:
    return (bits & 0x1F) + pl.when(bits & 0x20 > 0).then(bits // 2 & 0xFE0).otherwise(0)


def _ask(binary: Path, addresses: Ints) -> str:
    with binary.open("rb") as stream:
        if stream.read(4) != b"\x7fELF":
            raise InputError(binary, f"is compressed, which {_PROGRAM} cannot read; unpack it")
    options = ["--verbose", "--no-demangle", f"--obj={binary.absolute()}"]
    environment = {name: value for name, value in os.environ.items() if name not in _UNWANTED}
    with scratch_file() as questions, scratch_file() as answers:
        questions.write("".join(f"{address:#x}\n" for address in addresses.tolist()).encode())
        questions.seek(0)
        command = [_find_program(), *options]
        finished = process.run(command, env=environment, stdin=questions, stdout=answers, timeout=_PATIENCE_S)
        finished.check(f"{binary}: {_PROGRAM}")
        answers.seek(0)
        return decode_name(answers.read())


def _find_program() -> str:
    """Distributions add the version to the name."""
    versioned = [
        path for folder in os.get_exec_path() for path in Path(folder).glob(f"{_PROGRAM}-[0-9][0-9]")
    ]
    names = [_PROGRAM, *sorted((path.name for path in versioned), reverse=True)]
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise MissingDependencyError(f"sample profiles need {_PROGRAM} on the PATH: install LLVM's tools")
