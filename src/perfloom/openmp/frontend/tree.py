"""The syntax tree. Nodes, variables and functions compare by identity, so they serve as keys."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import Literal

from perfloom.errors import InputError
from perfloom.openmp.frontend.macros import Macros
from perfloom.openmp.frontend.pragmas import Pragma


class Kind(StrEnum):
    """Each comment lists the children. Parentheses and implicit conversions have no node."""

    BLOCK = auto()  # statements
    DECLARATIONS = auto()  # DECLARE...
    DECLARE = auto()  # [initial value]; has `variable`
    FOR = auto()  # init, condition, increment, body; an absent part is EMPTY
    FOR_EACH = auto()  # DECLARE, range, body
    WHILE = auto()  # condition, body
    DO = auto()  # body, condition
    IF = auto()  # condition, then, [else]
    SWITCH = auto()  # value, body
    CASE = auto()  # [value], statement
    LABEL = auto()  # statement
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()  # [value]
    GOTO = auto()
    EMPTY = auto()
    NAME = auto()  # has `variable`
    INTEGER = auto()  # has `value`, and `name` if it is all of a macro; also sizeof, enumerators and bools
    FLOAT = auto()  # has `value`
    STRING = auto()
    ASSIGN = auto()  # target, value; `operator` is =, += and so on
    BINARY = auto()  # left, right
    UNARY = auto()  # operand; `operator` is -, +, !, ~, &, ++ or --
    DEREFERENCE = auto()  # pointer
    SUBSCRIPT = auto()  # array, index; also that of std::vector, array, span and valarray
    MEMBER = auto()  # object; has `name`, and `operator` is . or ->
    CONDITIONAL = auto()  # condition, then, else
    CAST = auto()  # operand
    CALL = auto()  # [object or function pointer], arguments; has `name`, and `callee` if the body is known
    LIST = auto()  # the values of an initialiser
    OTHER = auto()  # anything else, such as new, throw, asm or a lambda; `name` is clang's for it


LOOPS = frozenset({Kind.FOR, Kind.FOR_EACH, Kind.WHILE, Kind.DO})
PLACES = frozenset({Kind.NAME, Kind.SUBSCRIPT, Kind.MEMBER, Kind.DEREFERENCE})


class Use(StrEnum):
    """What is done with the place that an expression names."""

    READ = auto()
    WRITE = auto()
    UPDATE = auto()  # read, then written: +=, ++
    ADDRESS = auto()  # &x, an array as a pointer, or a reference to it: anything may follow
    PART = auto()  # only leads to the place that its parent names, as `a` in `a[i]` or `s` in `s.x`


@dataclass(frozen=True)
class Type:
    spelling: str  # with typedefs resolved
    category: Literal["integer", "floating", "pointer", "array", "record", "other"]
    size: int | None = None  # in bytes
    element: "Type | None" = None  # what a pointer points to, or an array holds
    length: int | None = None  # of an array, where it is constant
    unsigned: bool = False
    const: bool = False
    volatile: bool = False
    restrict: bool = False
    reference: bool = False  # the other fields then describe what it refers to


NO_TYPE = Type("void", "other")


@dataclass(eq=False, repr=False)
class Variable:
    name: str
    type: Type  # a parameter declared as an array is a pointer here, as it is in C
    storage: Literal["local", "parameter", "static", "global", "member"]  # member: of the implicit `this`
    # For each level of array or pointer, outermost first, the length that is declared.
    extents: "tuple[Node | None, ...]" = ()
    initial: "Node | None" = None
    declaration: "Node | None" = None  # the DECLARE of a local or static variable
    thread_local: bool = False
    is_register: bool = False
    uses: "list[Node]" = field(default_factory=list)  # each NAME of it in the unit's functions

    def __repr__(self) -> str:
        return self.name

    @property
    def changes(self) -> "list[Node]":
        """The uses that write the variable itself, or may. What a pointer points to does not count."""
        return [it for it in self.uses if it.use in (Use.WRITE, Use.UPDATE, Use.ADDRESS)]


@dataclass(eq=False, repr=False)
class Node:
    """`start` and `end` are offsets into the bytes of `function.source`.

    What comes out of a macro has the range of the whole macro call. A statement includes its semicolon,
    unless it is a bare expression.
    """

    kind: Kind
    type: Type = NO_TYPE
    start: int = 0
    end: int = 0
    line: int = 0
    in_macro: bool = False  # its first token comes out of a macro
    in_parentheses: bool = False
    shares_storage: bool = False  # a MEMBER that is of a union, or a bit-field
    operator: str = ""
    name: str = ""
    value: int | float | None = None
    variable: Variable | None = None
    use: Use = Use.READ
    callee: "Function | None" = None
    pragmas: tuple[Pragma, ...] = ()  # those that apply to this statement, in order
    children: "list[Node]" = field(default_factory=list)
    parent: "Node | None" = None
    function: "Function | None" = None  # None in the initial value of a global

    def __repr__(self) -> str:
        return f"<{self.kind} at line {self.line}: {self.text[:40]!r}>"

    @property
    def text(self) -> str:
        return self.function.source[self.start : self.end].decode(errors="replace") if self.function else ""

    @property
    def directive(self) -> Pragma | None:
        """The innermost OpenMP directive on this statement."""
        return next((it for it in reversed(self.pragmas) if it.is_openmp), None)

    def walk(self) -> "Iterator[Node]":
        """This node and all below it, in pre-order."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack.extend(reversed(node.children))

    def ancestors(self) -> "Iterator[Node]":
        """From the parent up to the function's body."""
        node = self.parent
        while node:
            yield node
            node = node.parent

    def is_within(self, other: "Node") -> bool:
        return self is other or other in self.ancestors()


@dataclass(eq=False, repr=False)
class Function:
    name: str  # without namespace or class
    path: Path
    source: bytes  # the whole file, as it is on disk
    start: int
    end: int
    line: int
    result: Type = NO_TYPE
    parameters: tuple[Variable, ...] = ()
    body: Node = field(default_factory=lambda: Node(Kind.BLOCK))
    pragmas: tuple[Pragma, ...] = ()  # all in its body, those that stand alone too

    def __repr__(self) -> str:
        return f"<function {self.name}>"


@dataclass(eq=False, repr=False)
class Unit:
    """A source file: its functions, then those of the user's headers that they call."""

    path: Path
    source: bytes
    language: Literal["c", "c++"]
    functions: tuple[Function, ...]
    pragmas: tuple[Pragma, ...]  # all that the preprocessor keeps, in the file and then in the user's headers
    macros: Macros

    def function(self, name: str) -> Function:
        found = [it for it in self.functions if it.name == name.rpartition("::")[2]]
        if len(found) == 1:
            return found[0]
        if found:
            lines = ", ".join(str(it.line) for it in found)
            raise InputError(self.path, f"defines {name} more than once (lines {lines}); choose with --line")
        names = ", ".join(it.name for it in self.functions[:8]) or "none"
        raise InputError(self.path, f"defines no function {name}; it has {names}")
