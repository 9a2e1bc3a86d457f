"""Sizes as text: `N=1000;M=2000`."""

import re
from collections.abc import Mapping
from pathlib import Path

from perfloom.errors import InputError, InvalidDataError
from perfloom.openmp.frontend import Flags, Unit, parse

_SIZE = re.compile(
    r"(?:-D)?([^=,]+|[^=,]*\([^=]+)=([-+]?\d+(?:_\d+)*(?:\.0|(?:\.\d+)?[eE]\+?\d\d?)?)", re.ASCII
)
_LARGEST = 2**63


def read_sizes(text: str) -> dict[str, int]:
    """Raises an `InvalidDataError` that quotes what is wrong."""
    sizes = {}
    # A comma separates only after a value, since a name may be a call, such as pow(2,k).
    text = re.sub(r"(=[^;,\s]*),", r"\1;", "=".join(map(str.strip, text.split("="))))
    for item in filter(None, (it.strip(",") for it in re.split(r"[;\s]+", text))):
        found = _SIZE.fullmatch(item)
        if not found or not float(found[2]).is_integer() or abs(float(found[2])) >= _LARGEST:
            raise InvalidDataError(f"a size is a name and a whole number, as in N=1000, not {item[:60]!r}")
        sizes[found[1]] = int(float(found[2]))
    return sizes


def parse_with_sizes(
    path: Path, flags: Flags, sizes: Mapping[str, int], text: str | bytes | None = None
) -> Unit:
    """A size may name a macro, which the source then needs, or a variable, which a macro would break."""
    names = [name for name in sizes if name.isidentifier()]
    errors = {}
    for macros in dict.fromkeys((tuple(names), likely := tuple(filter(str.isupper, names)), ())):
        try:
            return parse(path, flags.with_macros({name: sizes[name] for name in macros}), text=text)
        except InputError as error:
            errors[macros] = error
    raise errors[likely]
