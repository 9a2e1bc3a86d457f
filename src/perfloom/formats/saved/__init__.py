"""perfloom's own file, which keeps a profile, trace or ensemble exactly. See docs/formats/writing.md.

Every version that was ever released must stay readable: tests/data/saved has files of each. A reader ignores
members, columns and keys that it does not know, so only a change of meaning needs a new version.
"""

from typing import Annotated, BinaryIO, Literal

import msgspec

from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.saved.archive import (
    HEADER,
    SIGNATURE,
    Archive,
    archive_writer,
    from_json,
    to_json,
)
from perfloom.formats.saved.profiles import read_profiles, write_profiles
from perfloom.formats.saved.traces import read_trace, write_trace
from perfloom.formats.source import Source
from perfloom.model.ensemble import Ensemble
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace
from perfloom.model.validity import check_profile

VERSION = 1
_MANIFEST = "perfloom.json"


class _Versioned(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)]


class _Manifest(msgspec.Struct):
    kind: Literal["profile", "trace", "ensemble"]
    warnings: tuple[str, ...] = ()


def sniff(source: Source) -> bool:
    return source.head.startswith(SIGNATURE) and source.head.startswith(_MANIFEST.encode(), HEADER.size)


def read(source: Source) -> Profile | Trace:
    archive, manifest = _open(source)
    if manifest.kind == "ensemble":
        raise InvalidDataError("holds an ensemble of runs; open it with read_ensemble or 'perfloom scaling'")
    return read_trace(archive) if manifest.kind == "trace" else read_profiles(archive)[0]


def read_ensemble(source: Source) -> Ensemble | None:
    """None if the file holds a single profile or trace."""
    try:
        archive, manifest = _open(source)
        if manifest.kind != "ensemble":
            return None
        runs = read_profiles(archive)
        for run in runs:
            check_profile(run)
    except InvalidDataError as error:
        raise InputError(source.path, str(error)) from error
    except OSError as error:
        raise InputError.from_os_error(source.path, error) from error
    return Ensemble(runs, warnings=manifest.warnings)


def write(data: Profile | Trace | Ensemble, stream: BinaryIO) -> None:
    kind = "ensemble" if isinstance(data, Ensemble) else "trace" if isinstance(data, Trace) else "profile"
    manifest = {"format": "perfloom", "version": VERSION, "kind": kind}
    if isinstance(data, Ensemble):
        manifest["warnings"] = data.warnings
    with archive_writer(stream) as archive:
        archive.add(_MANIFEST, to_json(manifest, indent=2).encode())
        if isinstance(data, Trace):
            write_trace(archive, data)
        else:
            write_profiles(archive, data if isinstance(data, Ensemble) else [data])


def _open(source: Source) -> tuple[Archive, _Manifest]:
    archive = Archive(source)
    text = archive.read(_MANIFEST)
    version = from_json(text, _Versioned).version
    if version > VERSION:
        raise InvalidDataError(
            f"has format version {version}, and this perfloom reads up to {VERSION}; upgrade perfloom"
        )
    return archive, from_json(text, _Manifest)
