"""libclang's types and declarations as ours."""

from dataclasses import replace
from typing import Any, Literal

from perfloom.openmp.frontend import libclang
from perfloom.openmp.frontend.libclang import Cursor, kind_of
from perfloom.openmp.frontend.tree import Type, Variable

_UNSIGNED = {"BOOL", "CHAR_U", "UCHAR", "CHAR16", "CHAR32", "USHORT", "UINT", "ULONG", "ULONGLONG", "UINT128"}
_SIGNED = {"CHAR_S", "SCHAR", "WCHAR", "SHORT", "INT", "LONG", "LONGLONG", "INT128", "ENUM"}
_FLOATING = {"FLOAT", "DOUBLE", "LONGDOUBLE", "FLOAT128", "HALF", "COMPLEX"}
_ARRAYS = {"CONSTANTARRAY", "VARIABLEARRAY", "INCOMPLETEARRAY", "DEPENDENTSIZEDARRAY"}
_CATEGORIES: dict[str, Literal["integer", "floating", "pointer", "array", "record"]] = {
    **dict.fromkeys(_UNSIGNED | _SIGNED, "integer"),
    **dict.fromkeys(_FLOATING, "floating"),
    **dict.fromkeys(_ARRAYS, "array"),
    "POINTER": "pointer",
    "RECORD": "record",
}
_POINTER_BYTES = 8


def type_of(written: Any) -> Type:
    canonical = written.get_canonical()
    is_reference = kind_of(canonical) in ("LVALUEREFERENCE", "RVALUEREFERENCE")
    levels = _levels(canonical.get_pointee() if is_reference else canonical)
    result = None
    for level in reversed(levels):
        kind = kind_of(level)
        category: Any = _CATEGORIES.get(kind, "other")
        is_sized = category != "other" and (size := level.get_size()) > 0
        result = Type(
            level.spelling,
            category,
            size if is_sized and kind != "VARIABLEARRAY" else None,
            result,
            level.get_array_size() if kind == "CONSTANTARRAY" else None,
            kind in _UNSIGNED,
            level.is_const_qualified(),
            level.is_volatile_qualified(),
            level.is_restrict_qualified(),
        )
    assert result
    return replace(result, reference=is_reference)


def _levels(canonical: Any) -> list[Any]:
    levels = [canonical]
    while (kind := kind_of(levels[-1])) == "POINTER" or kind in _ARRAYS:
        inner = levels[-1].get_pointee() if kind == "POINTER" else levels[-1].get_array_element_type()
        levels.append(inner.get_canonical())
    return levels


def variable_of(cursor: Cursor) -> Variable:
    kind, declared = kind_of(cursor), type_of(cursor.type)
    is_register = kind != "FIELD_DECL" and cursor.storage_class.name == "REGISTER"
    if kind == "PARM_DECL":
        if declared.category == "array" and not declared.reference:
            declared = replace(declared, category="pointer", size=_POINTER_BYTES, length=None, const=False)
        return Variable(cursor.spelling, declared, "parameter", is_register=is_register)
    if kind == "TEMPLATE_NON_TYPE_PARAMETER":
        return Variable(cursor.spelling, replace(declared, const=True), "parameter")
    if kind == "FIELD_DECL":
        return Variable(cursor.spelling, declared, "member")
    if libclang.call("Cursor_hasVarDeclGlobalStorage", cursor) != 1:
        return Variable(cursor.spelling, declared, "local", is_register=is_register)
    storage: Any = "static" if cursor.linkage.name == "NO_LINKAGE" else "global"
    return Variable(cursor.spelling, declared, storage, thread_local=cursor.tls_kind.name != "NONE")


def extents_of(cursor: Cursor) -> list[Cursor | int | None]:
    """For each level of array or pointer: the expression of its length, or else the length, or None."""
    canonical = cursor.type.get_canonical()
    levels = _levels(canonical.get_pointee() if kind_of(canonical) == "LVALUEREFERENCE" else canonical)[:-1]
    sized = [kind_of(level) in _ARRAYS - {"INCOMPLETEARRAY"} for level in levels]
    written: list[Cursor] = []
    declaration = cursor if any(sized) else None
    while declaration is not None:
        initial = libclang.initializer(declaration)
        children = [it for it in declaration.get_children() if initial is None or it != initial]
        # libclang visits the innermost length first.
        written += [it for it in reversed(children) if libclang.is_code(it)]
        named = (it.referenced for it in children if kind_of(it) == "TYPE_REF")
        declaration = next((it for it in named if kind_of(it) in ("TYPEDEF_DECL", "TYPE_ALIAS_DECL")), None)
    if len(written) == sum(sized):
        return [written.pop(0) if is_sized else None for is_sized in sized]
    return [level.get_array_size() if kind_of(level) == "CONSTANTARRAY" else None for level in levels]
