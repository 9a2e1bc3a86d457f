"""libclang's cursors as our nodes."""

import re
from collections.abc import Callable

from perfloom.openmp.frontend import libclang
from perfloom.openmp.frontend.declarations import extents_of, type_of, variable_of
from perfloom.openmp.frontend.libclang import Cursor, kind_of
from perfloom.openmp.frontend.preprocessed import File, Preprocessed
from perfloom.openmp.frontend.statements import attach_pragmas, complete, mark_uses
from perfloom.openmp.frontend.tree import NO_TYPE, Function, Kind, Node, Type, Use, Variable

FUNCTIONS = {"FUNCTION_DECL", "CXX_METHOD", "FUNCTION_TEMPLATE", "CONSTRUCTOR", "DESTRUCTOR"}
_KINDS = {
    **{f"{it.name}_STMT": it for it in (Kind.FOR, Kind.WHILE, Kind.DO, Kind.IF, Kind.SWITCH, Kind.CASE)},
    **{f"{it.name}_STMT": it for it in (Kind.LABEL, Kind.BREAK, Kind.CONTINUE, Kind.RETURN, Kind.GOTO)},
    **{f"{it}_CAST_EXPR": Kind.CAST for it in ("CSTYLE", "CXX_STATIC", "CXX_FUNCTIONAL", "CXX_CONST")},
    **dict.fromkeys(("INTEGER_LITERAL", "CHARACTER_LITERAL", "CXX_BOOL_LITERAL_EXPR"), Kind.INTEGER),
    "CXX_UNARY_EXPR": Kind.INTEGER,
    "CXX_REINTERPRET_CAST_EXPR": Kind.CAST,
    "COMPOUND_STMT": Kind.BLOCK,
    "DECL_STMT": Kind.DECLARATIONS,
    "VAR_DECL": Kind.DECLARE,
    "CXX_FOR_RANGE_STMT": Kind.FOR_EACH,
    "DEFAULT_STMT": Kind.CASE,
    "INDIRECT_GOTO_STMT": Kind.GOTO,
    "NULL_STMT": Kind.EMPTY,
    "DECL_REF_EXPR": Kind.NAME,
    "FLOATING_LITERAL": Kind.FLOAT,
    "STRING_LITERAL": Kind.STRING,
    "COMPOUND_ASSIGNMENT_OPERATOR": Kind.ASSIGN,
    "BINARY_OPERATOR": Kind.BINARY,
    "UNARY_OPERATOR": Kind.UNARY,
    "ARRAY_SUBSCRIPT_EXPR": Kind.SUBSCRIPT,
    "MEMBER_REF_EXPR": Kind.MEMBER,
    "CONDITIONAL_OPERATOR": Kind.CONDITIONAL,
    "CALL_EXPR": Kind.CALL,
    "INIT_LIST_EXPR": Kind.LIST,
}
_WRAPPERS = {"UNEXPOSED_EXPR", "PAREN_EXPR", "UNEXPOSED_STMT"}
_CONTIGUOUS = re.compile(r"(const )?std::(__\w+::)?(vector<(?!bool)|array<|span<|valarray<)")


def _parts(cursor: Cursor) -> list[Cursor]:
    """The children that are code, and not types, attributes or labels."""
    return [it for it in cursor.get_children() if kind_of(it) == "VAR_DECL" or libclang.is_code(it)]


class Converter:
    def __init__(self, preprocessed: Preprocessed) -> None:
        self._preprocessed = preprocessed
        self._types: dict[int, Type] = {}
        self._variables: dict[tuple[int, str, int, Function | None], Variable] = {}
        self._functions: dict[tuple[str, int, str], Function] = {}
        # Bodies and initial values wait here, so that long chains of them need no recursion.
        self._pending: list[Callable[[], None]] = []

    def convert(self, definitions: list[Cursor]) -> tuple[Function, ...]:
        for cursor in definitions:
            self._function(cursor)
        while self._pending:
            self._pending.pop(0)()
        return tuple(self._functions.values())

    def _function(self, cursor: Cursor) -> Function:
        key = (*libclang.place(cursor.location), cursor.spelling)
        if key not in self._functions:
            file, extent = self._preprocessed.file(key[0]), cursor.extent
            span = (extent.start.offset, extent.end.offset, cursor.location.line)
            function = Function(cursor.spelling, file.path, file.source, *span, type_of(cursor.result_type))
            self._functions[key] = function
            self._pending.append(lambda: self._fill(function, cursor, file))
        return self._functions[key]

    def _fill(self, function: Function, cursor: Cursor, file: File) -> None:
        declared = [it for it in cursor.get_children() if kind_of(it) == "PARM_DECL"]
        function.parameters = tuple(self._variable(it, function) for it in declared)
        if parts := _parts(cursor):
            function.body = self._tree(parts[-1], function, file)
        for part in parts[-2::-1] if kind_of(cursor) == "CONSTRUCTOR" else ():  # its members' initial values
            function.body.children.insert(0, value := self._tree(part, function, file))
            value.parent = function.body
        attach_pragmas(function, file.pragmas)

    def _variable(self, cursor: Cursor, function: Function | None) -> Variable:
        cursor = cursor.get_definition() or cursor.canonical
        # A lambda's body is in two trees, its own and its function's, and each has its own locals.
        is_local = libclang.call("Cursor_hasVarDeclGlobalStorage", cursor) == 0
        key = (cursor.hash, cursor.spelling, cursor.location.offset, function if is_local else None)
        if key not in self._variables:
            variable = self._variables[key] = variable_of(cursor)
            owner = None if variable.storage in ("global", "member") else function
            self._pending.append(lambda: self._describe(variable, cursor, owner))
        return self._variables[key]

    def _describe(self, variable: Variable, cursor: Cursor, function: Function | None) -> None:
        def tree(part: Cursor | int | None) -> Node | None:
            if isinstance(part, int):
                return Node(Kind.INTEGER, Type("long", "integer", 8), value=part)
            return None if part is None else self._tree(part, function, None)

        variable.extents = tuple(map(tree, extents_of(cursor)))
        if variable.storage == "global" and variable.type.category in ("integer", "pointer"):
            variable.initial = tree(libclang.initializer(cursor))

    def _tree(self, top: Cursor, function: Function | None, file: File | None) -> Node:
        holder = Node(Kind.BLOCK)
        stack, made = [(top, holder)], []
        while stack:
            cursor, parent = stack.pop()
            outer, wrappers = cursor, set[str]()
            while (kind := kind_of(cursor)) in _WRAPPERS and len(inner := _parts(cursor)) == 1:
                cursor, wrappers = inner[0], {*wrappers, kind}
            node = Node(_KINDS.get(kind, Kind.OTHER), self._type(cursor), function=function, parent=parent)
            # Reading a place is an implicit conversion, so one without any is bound to a reference.
            node.use = Use.READ if "UNEXPOSED_EXPR" in wrappers else Use.ADDRESS
            node.in_parentheses = "PAREN_EXPR" in wrappers
            _locate(node, cursor if kind.endswith("_STMT") else outer, file)
            parent.children.append(node)
            made.append(node)
            stack += [(part, node) for part in reversed(self._refine(node, cursor, kind))]
        for node in reversed(made):
            complete(node, file.code if file else b"")
        holder.children[0].parent = None
        mark_uses(holder.children[0])
        return holder.children[0]

    def _type(self, cursor: Cursor) -> Type:
        written = cursor.type
        if (key := written.data[0]) not in self._types:
            self._types[key] = type_of(written) if key else NO_TYPE
        return self._types[key]

    def _refine(self, node: Node, cursor: Cursor, kind: str) -> list[Cursor]:
        """Fills in what the node's kind has, and returns the cursors of its children."""
        if node.kind in (Kind.INTEGER, Kind.FLOAT):
            return self._literal(node, cursor, kind)
        if node.kind in (Kind.NAME, Kind.MEMBER):
            return self._name(node, cursor)
        if node.kind == Kind.CALL:
            return self._call(node, cursor)
        if node.kind == Kind.DECLARE:
            node.variable, node.name = self._variable(cursor, node.function), cursor.spelling
            initial = libclang.initializer(cursor)
            is_element = node.parent is not None and node.parent.kind == Kind.FOR_EACH
            return [] if initial is None or is_element else [initial]
        if node.kind in (Kind.BINARY, Kind.ASSIGN):
            node.operator = libclang.binary_operator(cursor)
            node.kind = Kind.ASSIGN if node.operator == "=" else node.kind
        elif node.kind == Kind.UNARY:
            node.operator = libclang.unary_operator(cursor)
            node.kind = Kind.DEREFERENCE if node.operator == "*" else node.kind
        elif node.kind == Kind.OTHER:
            node.name = kind.lower()
        return _parts(cursor)[-1:] if node.kind == Kind.CAST else _parts(cursor)

    def _literal(self, node: Node, cursor: Cursor, kind: str) -> list[Cursor]:
        node.value = libclang.constant(cursor)
        if node.value is None:
            node.kind, node.name = Kind.OTHER, "sizeof"
        elif kind == "INTEGER_LITERAL" and (place := libclang.spelled_at(cursor)):
            node.name = self._preprocessed.integer_macros.get(place, "")
        return []

    def _name(self, node: Node, cursor: Cursor) -> list[Cursor]:
        target, node.name = cursor.referenced, cursor.spelling
        kind = "" if target is None else kind_of(target)
        parts = [it for it in _parts(cursor) if kind_of(it) != "CXX_THIS_EXPR"]
        if node.kind == Kind.MEMBER and parts:
            node.operator = "->" if self._type(parts[0]).category in ("pointer", "array") else "."
            if kind == "FIELD_DECL":
                node.shares_storage = target.is_bitfield() or kind_of(target.semantic_parent) == "UNION_DECL"
            return parts
        if kind in ("VAR_DECL", "PARM_DECL", "FIELD_DECL", "TEMPLATE_NON_TYPE_PARAMETER"):
            node.kind, node.variable = Kind.NAME, self._variable(target, node.function)
            node.variable.uses.append(node)
            node.type = node.variable.type
        elif kind == "ENUM_CONSTANT_DECL":
            node.kind, node.value, node.name = Kind.INTEGER, target.enum_value, ""
            # An enumerator is a size as a macro is, and may be defined by one.
            return [] if target.location.is_in_system_header else _parts(target)
        else:
            node.kind = Kind.OTHER
        return []

    def _call(self, node: Node, cursor: Cursor) -> list[Cursor]:
        node.name, target, parts = cursor.spelling, cursor.referenced, _parts(cursor)
        if target is None or kind_of(target) not in FUNCTIONS:
            return parts
        arguments = list(cursor.get_arguments())
        if node.name == "operator[]" and arguments and _CONTIGUOUS.match(self._type(arguments[0]).spelling):
            node.kind, node.name = Kind.SUBSCRIPT, ""
            return arguments
        definition = None if target.is_virtual_method() else target.get_definition()
        if (
            definition is not None
            and definition.location.file
            and not definition.location.is_in_system_header
        ):
            node.callee = self._function(definition)
        is_method = parts and kind_of(parts[0]) == "MEMBER_REF_EXPR" and parts[0].spelling == node.name
        node.operator = "." if is_method and _parts(parts[0]) else ""
        return [*(_parts(parts[0]) if is_method else []), *arguments]


def _locate(node: Node, cursor: Cursor, file: File | None) -> None:
    extent = cursor.extent
    start, end = extent.start, extent.end
    node.start, node.end, node.line = start.offset, end.offset, start.line
    if file:
        node.in_macro = node.start in file.macro_calls
        if node.end in file.macro_calls and libclang.written_offset(end) != node.end:
            node.end = file.macro_calls[node.end]
