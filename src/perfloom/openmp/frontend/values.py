"""Integer expressions of the tree as polynomials."""

from perfloom.openmp.frontend.symbolic import OPERATIONS, Macro, Polynomial, Unknown, operate
from perfloom.openmp.frontend.tree import Kind, Node, Use, Variable

_ARITHMETIC = {"+", "-", "*", *OPERATIONS}
_INT_BYTES = 4
# Beyond these an expression is of no use as a bound, and its normal form may be huge.
_MOST_NODES, _MOST_TERMS, _MOST_STEPS = 200, 64, 16


def polynomial(node: Node, *, unknowns: bool = False) -> Polynomial | None:
    """The value of an integer expression, over variables and integer macros. Overflow is taken not to occur.

    A local variable gives way to its initial value where that is sure to hold still, so `a[k]` after
    `int k = i * n + j` is affine. What reads memory, calls or has an effect gives None, or with `unknowns` an
    `Unknown` atom.
    """
    value = _literally(node, unknowns)
    for _ in range(_MOST_STEPS):
        known = {it: found for it in value.atoms if (found := _definition(it)) is not None} if value else {}
        if not value or not known or len(value.terms) > _MOST_TERMS:
            break
        value = value.substitute(known)
    return value


def _definition(atom: object) -> Polynomial | None:
    if not isinstance(atom, Variable) or atom.initial is None or atom.type.reference or atom.type.volatile:
        return None
    if not atom.type.const and (atom.storage != "local" or atom.changes):
        return None
    value = _literally(atom.initial, False)
    if (
        value is None
        or atom in value.atoms
        or ((atom.type.size or 0) < _INT_BYTES and value.constant is None)
    ):
        return None
    return value if all(_holds_still(it, atom) for it in value.atoms if isinstance(it, Variable)) else None


def _holds_still(operand: Variable, defined: Variable) -> bool:
    """Whether the operand keeps its value for as long as the defined variable is in scope."""
    if operand.type.const and not operand.type.reference:
        return True
    if operand.storage not in ("local", "parameter") or operand.type.reference or not defined.declaration:
        return False
    scope = next(it for it in defined.declaration.ancestors() if it.kind != Kind.DECLARATIONS)
    return not any(it.use == Use.ADDRESS or it.is_within(scope) for it in operand.changes)


def _literally(top: Node, unknowns: bool) -> Polynomial | None:
    nodes = list(top.walk())
    values: dict[Node, Polynomial | None] = {}
    for node in reversed(nodes if len(nodes) <= _MOST_NODES else [top]):
        value = _combine(node, values) if node.type.category == "integer" else None
        if (whole := _whole_float(node, top)) is not None:
            value = Polynomial.of(whole)
        if value is not None and len(value.terms) > _MOST_TERMS:
            value = None
        if value is None and unknowns:
            value = Polynomial.of(Unknown(_name(node), node))
        values[node] = value
    return values[top]


def _whole_float(node: Node, top: Node) -> int | None:
    """As in `i < 1e6` or `n * (int)1e6`, but not `n * 1e6`, which is no integer arithmetic."""
    is_cast = (
        node.kind == Kind.CAST and node.type.category == "integer" and (node.type.size or 0) >= _INT_BYTES
    )
    value = node.children[0].value if is_cast and node.children else node.value if node is top else None
    return int(value) if isinstance(value, float) and value.is_integer() and value < 2**53 else None


def _name(top: Node) -> str:
    """All that comes out of one macro call has the same text, so that is spelled from the tree."""
    nodes = list(top.walk())
    if not any(it.in_macro for it in nodes):
        return "".join(top.text.split()) or top.name
    texts: dict[Node, str] = {}
    for node in reversed(nodes):
        parts = [texts[it] for it in node.children]
        if node.kind == Kind.MEMBER:
            texts[node] = parts[0] + node.operator + node.name
        elif node.kind == Kind.SUBSCRIPT:
            texts[node] = f"{parts[0]}[{parts[1]}]"
        elif node.kind in (Kind.BINARY, Kind.ASSIGN):
            texts[node] = f"({node.operator.join(parts)})"
        elif node.kind == Kind.CALL and node.operator:
            texts[node] = f"{parts[0]}.{node.name}({','.join(parts[1:])})"
        elif node.kind == Kind.CONDITIONAL:
            texts[node] = f"({parts[0]}?{parts[1]}:{parts[2]})"
        elif parts or node.kind == Kind.CALL:
            prefix = f"({node.type.spelling})" if node.kind == Kind.CAST else node.operator or node.name
            texts[node] = f"{prefix}({','.join(parts)})"
        else:
            texts[node] = node.name or str(node.value)
    return texts[top]


def _combine(node: Node, values: dict[Node, Polynomial | None]) -> Polynomial | None:
    if node.kind == Kind.INTEGER and isinstance(node.value, int):
        return Polynomial.of(Macro(node.name, node.value) if node.name else node.value)
    if node.kind == Kind.NAME:
        return Polynomial.of(node.variable)
    if node.kind == Kind.CONDITIONAL:
        return _extreme(node, values)
    operands = [it for child in node.children if (it := values.get(child)) is not None]
    if len(operands) != len(node.children) or any(it.type.category != "integer" for it in node.children):
        return None
    if node.kind == Kind.CAST and operands:
        return operands[0] if (node.type.size or 0) >= _INT_BYTES else None
    if node.kind == Kind.UNARY and node.operator in ("+", "-"):
        return operate(node.operator, Polynomial(), operands[0])
    operator = {Kind.BINARY: node.operator, Kind.CALL: node.name}.get(node.kind, "")
    return operate(operator, *operands) if operator in _ARITHMETIC and len(operands) == 2 else None


def _extreme(node: Node, values: dict[Node, Polynomial | None]) -> Polynomial | None:
    """`a < b ? a : b` and its kin."""
    condition, *results = node.children
    if condition.kind != Kind.BINARY or condition.operator not in ("<", "<=", ">", ">="):
        return None
    left, right = (values.get(it) for it in condition.children)
    chosen = [values.get(it) for it in results]
    if left is None or right is None or chosen not in ([left, right], [right, left]):
        return None
    return operate("min" if ("<" in condition.operator) == (chosen[0] == left) else "max", left, right)
