"""The commands of jobs, as tables hold them."""

import re
import shlex

from perfloom.errors import InvalidDataError

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)


def command_words(command: str | None) -> tuple[str, ...]:
    """Splits a command as a shell would. No shell will run it, so what only a shell can do is refused."""
    try:
        words = tuple(shlex.split(command or ""))
    except ValueError as error:
        raise InvalidDataError(f"the command has {str(error).lower()}") from None
    if found := re.search(r"[|&;<>$`]", _QUOTED.sub("", command or "")):
        raise InvalidDataError(f"the command has {found[0]}, which needs a shell: write sh -c '...'")
    return words
