"""The errors that perfloom raises on purpose. Each message is one line, fit to show to a user."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class PerfloomError(Exception):
    """The base of all errors that are the input's or the caller's fault."""


class InputError(PerfloomError):
    """A file cannot be read or written."""

    def __init__(self, path: str | os.PathLike[str], cause: str) -> None:
        super().__init__(os.fspath(path), cause)
        self.path = os.fspath(path)
        self.cause = cause

    @classmethod
    def from_os_error(cls, path: str | os.PathLike[str], error: OSError) -> "InputError":
        return cls(path, (error.strerror or str(error)).lower())

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class InvalidDataError(PerfloomError, ValueError):
    """Data breaks a rule of its format or of the model. `read` turns this into an `InputError`."""


class UsageError(PerfloomError, ValueError):
    """The data cannot answer the question, or the question is malformed."""


class MissingDependencyError(PerfloomError, ImportError):
    """An optional library or program is needed."""

    @classmethod
    def for_extra(cls, extra: str, purpose: str) -> "MissingDependencyError":
        return cls(f"{purpose} needs the '{extra}' extra: in perfloom's folder, run pip install '.[{extra}]'")


@contextmanager
def naming_file(path: str | os.PathLike[str]) -> Iterator[None]:
    """Code that checks data need not know where it came from."""
    try:
        yield
    except InvalidDataError as error:
        raise InputError(path, str(error)) from error
