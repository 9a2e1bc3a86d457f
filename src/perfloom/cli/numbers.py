"""What holds for the numbers in all commands' options."""

import math
from typing import Any

import typer

_LARGEST_INTEGER = 2**32


def refuse_odd_numbers(command: Any) -> None:
    """NaN passes any check of a range, and Polars cannot take an integer of any size."""
    for parameter in command.params:
        if parameter.type.name.startswith(("int", "float")):
            parameter.callback = _checked
    for each in getattr(command, "commands", {}).values():
        refuse_odd_numbers(each)


def _checked(context: Any, parameter: Any, given: Any) -> Any:
    for value in given if isinstance(given, list | tuple) else [given]:
        if isinstance(value, int) and abs(value) > _LARGEST_INTEGER:
            raise typer.BadParameter(f"{value} is too large", context, parameter)
        if isinstance(value, float) and math.isnan(value):
            raise typer.BadParameter("nan is not a number", context, parameter)
    return given
