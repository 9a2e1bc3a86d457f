"""docs/api.md has a section for each public package, which names all that the package lists."""

import dataclasses
import importlib
import inspect
import re

import pytest

from tests.interface import hold_to_release
from tests.support import ROOT

SOURCE = ROOT / "src"
PACKAGES = sorted(".".join(stub.parent.relative_to(SOURCE).parts) for stub in SOURCE.rglob("__init__.pyi"))
_NAMES, _CLASSES = (ROOT / "docs/api.md").read_text().split("## Classes")
_, *_PIECES = re.split(r"^## `(.+)`$", _NAMES, flags=re.MULTILINE)
SECTIONS = dict(zip(_PIECES[::2], _PIECES[1::2], strict=True))
OPERATORS = r"__(r?(add|sub|mul|truediv|and|or|xor)|neg|invert|len|iter|getitem)__"
CONSTRUCTED = set(re.findall(r"`([\w.]+)`", _CLASSES.partition("|")[0]))
INTERNAL = {
    f"{name}.{member}"
    for names, members in re.findall(r"^\| (`.+`) \| (`.+`) \|$", _CLASSES, re.MULTILINE)
    for name in re.findall(r"`([\w.]+)`", names)
    for member in re.findall(r"`(\w+)`", members)
}


def test_the_sections_are_the_public_packages():
    assert sorted(SECTIONS) == PACKAGES


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_is_named_and_every_call_is_public(package):
    public = {
        name for name in importlib.import_module(package).__all__ if f"{package}.{name}" not in PACKAGES
    }
    assert public - set(re.findall(r"`(\w+)[`(]", SECTIONS[package])) == set()
    assert set(re.findall(r"`(\w+)\(", SECTIONS[package])) - public == set()


def test_the_released_names_and_arguments_are_kept():
    lines = {line for name, value in public_names() for line in describe(name, value)}
    assert lines >= CONSTRUCTED | INTERNAL
    hold_to_release("python", (line for line in lines if re.match(r"[\w.]+", line)[0] not in INTERNAL))


def public_names():
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            if not inspect.ismodule(value := getattr(package, name)):
                yield f"{package.__name__}.{name}".removeprefix("perfloom."), value


def describe(name, value):
    yield name
    if inspect.isfunction(value) or inspect.ismethod(value) or name in CONSTRUCTED:
        yield from arguments(name, value)
    if inspect.isclass(value):
        fields = (
            [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        )
        own = [
            member
            for base in value.__mro__
            if base.__module__.startswith("perfloom")
            for member in vars(base)
        ]
        for member in {*fields, *own}:
            if not member.startswith("_"):
                yield from describe(f"{name}.{member}", getattr(value, member, None))
        yield from (f"{name} has {member}" for member in own if re.fullmatch(OPERATORS, member))
        if issubclass(value, Exception):
            yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-2])


def arguments(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters, 1):
        where = "by name" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else f"at {place}"
        yield f"{name} takes {each.replace(annotation=each.empty)} {where}"
    needed = [it.name for it in parameters if it.default is it.empty and "*" not in str(it).partition(":")[0]]
    yield f"{name} needs {', '.join(needed) or 'nothing'}"
