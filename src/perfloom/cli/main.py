"""Runs a command, and turns its failure into one line and an exit status."""

import errno
import sys
from typing import Annotated, Any, Literal

import typer

from perfloom.cli import memory
from perfloom.cli.commands import add_commands
from perfloom.cli.help import lay_out_help
from perfloom.cli.numbers import refuse_odd_numbers
from perfloom.cli.output import complain, discard
from perfloom.errors import InputError, PerfloomError

BAD_INPUT = 2
INTERRUPTED = 130
_QUOTED = 40  # characters on each side
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)

# Rich would double the time that help takes.
app = typer.Typer(
    rich_markup_mode=None, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
)

add_commands(app)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
    completion: Annotated[
        Literal["bash", "zsh", "fish"] | None,
        typer.Option(
            "--completion",
            metavar="SHELL",
            help="Print the script with which Tab completes in bash, zsh or fish.",
        ),
    ] = None,
) -> None:
    """Reads the profiles and traces of HPC programs and says what to fix first.

    Example: perfloom report scorep-run/ -o report.html
    """
    if version:
        from importlib import metadata

        print("perfloom", metadata.version("perfloom"))
        raise typer.Exit
    if completion:
        from perfloom.cli.completion import SCRIPTS

        print(SCRIPTS[completion])
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def root_command() -> Any:
    command = typer.main.get_command(app)
    lay_out_help(command)
    refuse_odd_numbers(command)
    return command


def run(arguments: list[str]) -> int:
    status = 0
    try:
        status = _invoke(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        discard(sys.stdout)
    except BaseException as error:
        if (cause := _cause(error)) is None:
            raise
        complain(cause)
        try:
            sys.stdout.flush()
        except OSError:
            discard(sys.stdout)
        return BAD_INPUT
    return status


def _invoke(arguments: list[str]) -> int:
    command = root_command()
    if arguments[:1] == ["--complete"]:
        from perfloom.cli.completion import candidates

        for word, description in candidates(command, arguments[1:]).items():
            print(word, description, sep="\t")
        return 0
    try:
        with command.make_context("perfloom", arguments) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    return 0


def _cause(error: BaseException) -> str | None:
    """None for a fault of perfloom's own, which deserves its traceback."""
    if isinstance(error, typer.TyperException):
        return f"{error.format_message().rstrip('.')}; see --help"
    if memory.has_run_out(error):
        return f"the command {memory.shortage()}"
    if isinstance(error, PerfloomError):
        return str(error)
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        around = error.object[max(error.start - _QUOTED, 0) : error.end + _QUOTED]
        return f"an argument or a file's name is not UTF-8: {around}"
    if not isinstance(error, OSError):
        return None
    # Whatever writes a file names it in an error of its own, which leaves standard output.
    place = error.filename or ("standard output" if error.errno in _WRITE_ERRORS else "the system refuses")
    return str(InputError.from_os_error(str(place), error))
