"""Recipes say how to run a program under a profiler. They are data: `recipes.toml`, and the user's own."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import msgspec

from perfloom.errors import InputError, UsageError
from perfloom.formats.source import Source

Mode: TypeAlias = Literal["sampling", "instrumentation"]
_Words: TypeAlias = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
# Within the scratch folder.
_Pattern: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^(?!/|.*\.\.|.*\*\*).+\Z")]
_FileName: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^(?!\.\.?\Z)[^/]{1,200}\Z")]

# Python's TOML parser takes time and memory by the square of a dotted key's length.
LARGEST_FILE, MOST_DOTS_IN_A_LINE = 2**18, 256

_BUILT_IN = Path(__file__).with_name("recipes.toml")
_PLACEHOLDER = re.compile(r"(?<!%q)\{([a-z_]+)\}")  # %q{...} is a variable to valgrind and Nsight
_LISTS = ("command", "arguments", "inputs")
_OF_SAMPLING = ("interval_ms", "interval_us", "interval_ns", "hz")
_SHORTEST_MS, _LONGEST_MS = 0.01, 1000


class Step(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: _Words
    inputs: _Pattern | None = None
    stdout: _FileName | None = None


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    result: _Pattern
    command: _Words = ("{command}",)
    serial_command: _Words | None = None
    env: dict[str, str] = {}
    convert: tuple[Step, ...] = ()
    interval_ms: Annotated[float, msgspec.Meta(ge=_SHORTEST_MS, le=_LONGEST_MS)] | None = None
    around_launcher: bool = False
    per_rank: bool = False
    own_build: bool = False
    programs: tuple[str, ...] = ("*",)
    metric: str | None = None
    needs: str | None = None
    here: str = ""  # the folder of its file, which is filled in on reading


Cookbook: TypeAlias = Mapping[str, Mapping[Mode, Recipe]]


@dataclass(frozen=True)
class Setup:
    """One way to record: a tool, in one of its modes, at one interval."""

    tool: str
    mode: Mode
    recipe: Recipe
    interval_ms: float | None

    @property
    def key(self) -> str:
        return f"{self.tool}:{self.mode}"

    def at(self, interval_ms: float) -> "Setup":
        if not _SHORTEST_MS <= interval_ms <= _LONGEST_MS:
            raise UsageError(f"an interval is from {_SHORTEST_MS} to {_LONGEST_MS} ms, not {interval_ms:g}")
        return replace(self, interval_ms=interval_ms)

    def sampling_values(self) -> dict[str, str]:
        if (ms := self.interval_ms) is None:
            return {}
        values = (f"{ms:g}", round(ms * 1e3), round(ms * 1e6), round(1e3 / ms))
        return dict(zip(_OF_SAMPLING, map(str, values), strict=True))


def load_recipes(extra: str | os.PathLike[str] | None = None) -> Cookbook:
    """The built-in ones, the user's, and those of a further file. A later one replaces an earlier one."""
    # Unlike pathlib's, these do not raise where there is no home, or it cannot be searched.
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")  # noqa: PTH111
    own = filter(os.path.isfile, [Path(settings, "perfloom", "recipes.toml")])
    cookbook: dict[str, dict[Mode, Recipe]] = {}
    for path in [_BUILT_IN, *own, *([Path(extra)] if extra else [])]:
        for tool, modes in _read(path).items():
            cookbook.setdefault(tool, {}).update(modes)
    return cookbook


def setups_of(name: str, cookbook: Cookbook) -> list[Setup]:
    """For "TOOL" one a mode, and for "TOOL:MODE" just that."""
    tool, _, wanted = name.lower().replace("score-p", "scorep").partition(":")
    if tool not in cookbook:
        raise UsageError(f"there is no recipe for {tool!r}; there are: {', '.join(cookbook)}")
    modes = cookbook[tool]
    if wanted and wanted not in modes:
        raise UsageError(f"{tool} has no mode {wanted!r}; it has: {', '.join(modes)}")
    return [Setup(tool, mode, each, each.interval_ms) for mode, each in modes.items() if wanted in ("", mode)]


def fill(words: Iterable[str], values: Mapping[str, str], **lists: Sequence[str]) -> list[str]:
    """Replaces placeholders in one pass, so that braces in the user's own words stay as they are."""
    filled: list[str] = []
    for word in words:
        whole = _PLACEHOLDER.fullmatch(word)
        if whole and whole[1] in lists:
            filled += lists[whole[1]]
        else:
            filled.append(_PLACEHOLDER.sub(lambda found: values[found[1]], word))
    return filled


def _read(path: Path) -> dict[str, dict[Mode, Recipe]]:
    cookbook = {}
    for tool, table in _tables(path).items():
        try:
            modes = msgspec.convert(table, dict[Mode, Recipe])
            if not modes or not re.fullmatch(r"\w[\w+-]*", tool):
                raise ValueError("write [TOOL.sampling] or [TOOL.instrumentation], with a plain word as TOOL")
            for recipe in modes.values():
                _check(recipe)
        except (msgspec.ValidationError, ValueError) as error:
            raise InputError(path, f"the recipe for {tool[:100]}: {error}") from None
        here = str(path.absolute().parent)
        cookbook[tool.lower()] = {mode: msgspec.structs.replace(modes[mode], here=here) for mode in modes}
    return cookbook


def _tables(path: Path) -> dict[str, object]:
    text = Source(path).text()
    if len(text) > LARGEST_FILE:
        raise InputError(path, f"is larger than {LARGEST_FILE >> 10} KiB, the limit for a file of recipes")
    for number, line in enumerate(text.split("\n"), start=1):
        if line.count(".") > MOST_DOTS_IN_A_LINE:
            raise InputError(
                path, f"line {number} has more than {MOST_DOTS_IN_A_LINE} dots, which is the limit"
            )
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(path, "is nested too deeply") from None
    except ValueError as error:
        raise InputError(path, f"is not valid TOML: {error}") from None


def _check(recipe: Recipe) -> None:
    if recipe.here:
        raise ValueError("`here` is a placeholder, not a key")
    steps = (
        word for step in recipe.convert for word in (*step.command, step.inputs or "", step.stdout or "")
    )
    if "\0" in "".join(
        [recipe.result, *recipe.command, *(recipe.serial_command or ()), *recipe.env.values(), *steps]
    ):
        raise ValueError("it has a null character")
    values = dict.fromkeys(["scratch", "program", "here", *(_OF_SAMPLING if recipe.interval_ms else ())], "")
    commands = [recipe.command, recipe.serial_command or recipe.command]
    try:
        for command in commands:
            fill(command, values, command=(), arguments=())
        fill(recipe.env.values(), values)
        for step in recipe.convert:
            fill(step.command, values, **({"inputs": ()} if step.inputs else {}))
    except KeyError as error:
        name = error.args[0]
        cause = "needs interval_ms" if name in _OF_SAMPLING else "is no placeholder"
        raise ValueError(f"{{{name}}} {'cannot stand there' if name in _LISTS else cause}") from None
    if not all({"{command}", "{arguments}"} & set(command) for command in commands):
        raise ValueError("its command has neither {command} nor {arguments}")
    if any(
        words[0] in ("{arguments}", "{inputs}") for words in (*commands, *(s.command for s in recipe.convert))
    ):
        raise ValueError("a command starts with a program, not with {arguments} or {inputs}")
    if recipe.around_launcher and recipe.per_rank:
        raise ValueError("it cannot be both around_launcher and per_rank")
    if odd := [name for name in recipe.env if not name.isidentifier()]:
        raise ValueError(f"{odd[0]!r} cannot be the name of a variable")
