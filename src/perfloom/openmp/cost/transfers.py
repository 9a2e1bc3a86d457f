"""The bytes that a region's `map` clauses move."""

import ast
import re
from typing import Any

from perfloom.openmp.frontend import Macro, Node, Polynomial, Unit, Variable, polynomial
from perfloom.openmp.frontend.macros import closing, joined, split_list, tokens
from perfloom.openmp.frontend.symbolic import operate
from perfloom.openmp.graph.bindings import Bindings

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.LShift: "<<"}
_OPERATORS |= {ast.MatMult: "max", ast.FloorDiv: "min"}  # which C does not have

# By map type. Other words before the colon, such as `always`, only modify it.
_WAYS = {"to": ("to",), "from": ("from",), "tofrom": ("to", "from")} | dict.fromkeys(
    ("alloc", "storage", "release", "delete"), ()
)


def mapped_bytes(nest: Node, unit: Unit, bindings: Bindings) -> tuple[Any, Any] | None:
    """To and from the device. None if no array is mapped, or the length of one cannot be told."""
    function = nest.function
    assert function
    names = (it.variable for it in function.body.walk() if it.variable)
    variables = {it.name: it for it in (*names, *function.parameters)}
    pragmas = (it for node in (nest, *nest.ancestors()) for it in node.pragmas)
    totals: list[Any] = [0.0, 0.0]
    has_arrays = False
    for clause in (it for pragma in pragmas for it in pragma.named("map")):
        ways = next((_WAYS[it] for it in clause.modifiers if it in _WAYS), _WAYS["tofrom"])
        for item, name in zip(clause.items, clause.variables, strict=False):
            size = _size(tokens(item)[1:], variables.get(name), variables, unit)
            size = None if size is None else bindings.resolve(size)
            if size is None or not all(map(bindings.is_known, size.atoms)):
                return None
            has_arrays |= "[" in item or variables[name].type.category == "array"
            moved = size.evaluate(bindings.value)
            totals = [
                total + moved * (way in ways) for total, way in zip(totals, ("to", "from"), strict=True)
            ]
    return (totals[0], totals[1]) if has_arrays else None


def _size(
    words: list[str], base: Variable | None, variables: dict[str, Variable], unit: Unit
) -> Polynomial | None:
    if base is None:
        return None
    size, level = Polynomial.of(1), base.type
    for extent in base.extents:
        if not words and level.category != "array":
            break
        length = polynomial(extent) if extent else None
        if words:
            end = closing(words, 0)
            bounds, words = split_list(words[1:end], ":"), words[end + 1 :]
            length = (
                Polynomial.of(1)
                if len(bounds) == 1
                else _read(bounds[1], variables, unit)
                if bounds[1]
                else length
            )
        if length is None or level.element is None:
            return None
        size, level = size * length, level.element
    return None if words or level.size is None else size * level.size


def _without_choices(words: list[str]) -> list[str]:
    """With `(a > b ? a : b)` as `((a) @ (b))`, and the minimum as `//`."""
    for at in reversed([at for at, word in enumerate(words) if word == "("]):
        end = closing(words, at)
        condition, *rest = split_list(words[at + 1 : end], "?")
        results = split_list(rest[0], ":") if len(rest) == 1 else []
        for sign, operator in ((">", "@"), ("<", "//")):
            if len(results) == 2 and split_list(condition, sign) == results:
                words = [
                    *words[: at + 1],
                    "(",
                    *results[0],
                    ")",
                    operator,
                    "(",
                    *results[1],
                    ")",
                    *words[end:],
                ]
    return words


def _read(words: list[str], variables: dict[str, Variable], unit: Unit) -> Polynomial | None:
    """C's integer arithmetic is close enough to Python's to borrow its parser."""
    text = re.sub(r"\((size_t|int|long|unsigned)\)|(?<=\d)[uUlL]+\b", "", joined(_without_choices(words)))
    try:
        top = ast.parse(text, mode="eval").body
    except (SyntaxError, RecursionError):
        return None
    values: dict[ast.AST, Polynomial] = {}
    for node in reversed([it for it in ast.walk(top) if isinstance(it, ast.expr)]):
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            values[node] = Polynomial.of(node.value)
        elif isinstance(node, ast.Name) and (number := unit.macros.value(node.id)) is not None:
            values[node] = Polynomial.of(Macro(node.id, number))
        elif isinstance(node, ast.Name) and node.id in variables:
            values[node] = Polynomial.of(variables[node.id])
        elif isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            values[node] = operate(_OPERATORS[type(node.op)], values[node.left], values[node.right])
        else:
            return None
    return values[top]
