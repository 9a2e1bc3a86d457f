"""Options that the `omp` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perfloom.errors import InputError, InvalidDataError, UsageError

if TYPE_CHECKING:
    from perfloom.openmp import Flags

SourceFile = Annotated[Path, typer.Argument(metavar="FILE", readable=False, help="A C or C++ file.")]
FunctionName = Annotated[
    str | None, typer.Option("--function", metavar="NAME", help="The function that holds the loop nest.")
]
Line = Annotated[int | None, typer.Option("--line", metavar="N", min=1, help="The line of the loop.")]
Includes = Annotated[list[Path] | None, typer.Option("-I", metavar="DIR", help="A folder of headers.")]
Defines = Annotated[list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]", help="A macro.")]
CompileCommands = Annotated[
    Path | None,
    typer.Option(
        "--compile-commands",
        metavar="PATH",
        help="compile_commands.json or its folder. [default: one beside or above the file, or in build/]",
    ),
]
Sizes = Annotated[
    list[str] | None,
    typer.Option("--size", metavar="NAME=N", help="The value of a macro or variable that bounds a loop."),
]
Table = Annotated[
    Path,
    typer.Argument(metavar="TABLE", readable=False, help="CSV with a row for each kernel, variant and size."),
]
Sources = Annotated[
    Path, typer.Option("--sources", metavar="DIR", help="The folder that the table's source files are in.")
]
Steps = Annotated[
    int | None,
    typer.Option("--steps", metavar="N", min=0, help="Steps of training. [default: by the number of rows]"),
]


def flags_of(includes: list[Path] | None, defines: list[str] | None, database: Path | None) -> "Flags":
    from perfloom.openmp import Flags

    return Flags(tuple(includes or ()), tuple(defines or ()), database)


def sizes_of(given: list[str] | None) -> dict[str, int]:
    from perfloom.openmp.sizes import read_sizes

    try:
        return read_sizes(";".join(given or ()))
    except InvalidDataError as error:
        raise UsageError(f"--size: {error}") from None


def check_output(output: Path, inputs: list[Path]) -> None:
    """Before work that takes minutes. No source file is a fit place for a table or a model."""
    from perfloom.store import refuse_overwriting

    refuse_overwriting(output, inputs)
    if output.is_file() and output.suffix.lower() in (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp"):
        raise InputError(output, "is a source file, so it is not overwritten")
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise InputError(
            output, f"cannot be written: {'is a folder' if output.is_dir() else 'no such folder'}"
        )
