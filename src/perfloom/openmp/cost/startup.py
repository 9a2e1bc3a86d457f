"""Whether a region is the one that starts the program's threads or its device, which can take 0.1 s."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from perfloom.errors import InputError
from perfloom.openmp.frontend import Function, Kind, Node, Pragma, Unit
from perfloom.openmp.frontend.parsing import LARGEST_SOURCE
from perfloom.openmp.frontend.tree import LOOPS

_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".C")
_MOST_FILES = 500


class Program:
    """The sources in one folder, followed from `main` in the order in which they are written."""

    def __init__(self, folder: Path, parse: Callable[[Path], Unit]) -> None:
        paths = sorted(it for it in folder.iterdir() if it.suffix in _SUFFIXES and it.is_file())
        usable = (it for it in paths if os.access(it, os.R_OK) and it.stat().st_size <= LARGEST_SOURCE)
        self._texts = {path: path.read_bytes() for path in islice(usable, _MOST_FILES)}
        self._parse = parse
        self._first = cache(self._first_regions)

    def starts_runtime(self, unit: Unit, nest: Node, *, on_device: bool) -> bool:
        """False if the program is unknown, and for a region that runs again, whose typical time is wanted."""
        has_main = any(it.name == "main" for it in unit.functions)
        found = self._first(unit.path if has_main else None).get(on_device)
        return nest.function is not None and found == (nest.function.path.name, nest.function.name, nest.line)

    def _first_regions(self, main_file: Path | None) -> dict[bool, tuple[str, str, int] | None]:
        try:
            main = self._parse(main_file).function("main") if main_file else self._definition("main")
            events = list(self._events(main)) if main else []
        except InputError:
            return {}
        first: dict[bool, tuple[str, str, int] | None] = {}
        for function, pragma, repeats in events:
            if "target" in pragma.construct or "parallel" in pragma.construct:
                nodes = (it for it in function.body.walk() if it.kind in LOOPS and it.start > pragma.start)
                loop = (
                    None
                    if repeats or pragma.stands_alone or "data" in pragma.construct
                    else next(nodes, None)
                )
                place = (function.path.name, function.name, loop.line) if loop else None
                first.setdefault("target" in pragma.construct, place)
        return first

    def _events(self, main: Function) -> Iterator[tuple[Function, Pragma, bool]]:
        """Each directive, and whether it is met more than once."""
        seen = {main}
        stack = [(main, step, repeats) for step, repeats in _steps(main)][::-1]
        while stack:
            function, step, repeats = stack.pop()
            if isinstance(step, Pragma):
                yield function, step, repeats
            elif (callee := step.callee or self._definition(step.name)) and callee not in seen:
                seen.add(callee)
                again = repeats or any(isinstance(it, Node) and it.name == step.name for _, it, _ in stack)
                stack += [(callee, inner, again or in_loop) for inner, in_loop in _steps(callee)][::-1]

    def _definition(self, name: str) -> Function | None:
        pattern = re.compile(rb"(?m)^[\w \t*&:<>]*\b" + re.escape(name.encode()) + rb"\s*\([^;{}]*\)\s*\{")
        paths = [path for path, text in self._texts.items() if name.encode() in text and pattern.search(text)]
        functions = self._parse(paths[0]).functions if len(paths) == 1 else ()
        return next((it for it in functions if it.name == name), None)


def _steps(function: Function) -> list[tuple[Node | Pragma, bool]]:
    loops = [it for it in function.body.walk() if it.kind in LOOPS]
    calls = [it for it in function.body.walk() if it.kind == Kind.CALL and it.name]
    steps: list[Node | Pragma] = [*calls, *function.pragmas]
    steps.sort(key=lambda it: it.start)
    return [(it, any(loop.start < it.start < loop.end for loop in loops)) for it in steps]
