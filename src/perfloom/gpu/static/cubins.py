"""Takes the cubins out of an executable, a library, an object file or a fat binary.

`cuobjdump -xelf all` would do, but it gives sources of one name the same file, so that kernels are lost.
"""

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from perfloom import limits
from perfloom.errors import InvalidDataError
from perfloom.formats import elf
from perfloom.gpu.static.programs import run_utility

_FATBIN = b"\x50\xed\x55\xba\x01\x00\x10\x00"  # magic, version, and the size of this header
_ARCHIVE = b"!<arch>\n"
_HEADER = struct.Struct("<8sQ")
_ENTRY = struct.Struct("<H2xIQ12xI")  # kind, size of the header, size of the code, architecture
_MACHINE_CODE = 2
_CUDA_MACHINE = 190
_UNPACKED_SIZE = slice(56, 64)  # in the header of a compressed entry


class Cubin(NamedTuple):
    code: bytes
    packing: bytes = b""  # the entry's header, if the code is compressed

    def unpacked(self, folder: Path) -> bytes:
        if not self.packing:
            return self.code
        limits.check_expansion(len(self.code), int.from_bytes(self.packing[_UNPACKED_SIZE], "little"))
        entry = self.packing + self.code
        (folder / "packed.fatbin").write_bytes(_HEADER.pack(_FATBIN, len(entry)) + entry)
        run_utility("cuobjdump", ["-xelf", "all", "packed.fatbin"], folder, len(entry))
        for extracted in folder.glob("*.cubin"):
            return extracted.read_bytes()
        raise InvalidDataError(elf.DAMAGED)


def is_binary(path: str | os.PathLike[str]) -> bool:
    """Whether this is compiled code, with or without GPU code in it."""
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as stream:
                return stream.read(8).startswith((elf.MAGIC, _FATBIN, _ARCHIVE))
    return False


def read_cubins(path: Path, warnings: list[str]) -> list[Cubin]:
    """For each compiled source, the code for its newest architecture."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as image:
        if _is_cubin(image):
            return [Cubin(image[:])]
        containers = [dict(_machine_code(image, *extent)) for extent in _containers(image)]
    if not containers:
        raise InvalidDataError("is compiled code with no CUDA kernels in it")
    if bare := containers.count({}):
        warnings.append(
            f"{bare} of its sources hold only PTX or link-time code, and are left out; "
            "build with -arch=sm_XX for machine code"
        )
    return [entries[max(entries)] for entries in containers if entries]


def _is_cubin(image: elf.Image) -> bool:
    return image[:4] == elf.MAGIC and int.from_bytes(image[18:20], "little") == _CUDA_MACHINE


def _containers(image: mmap.mmap) -> Iterator[tuple[int, int]]:
    # A linked program may also hold the relocatable code that its kernels were linked from.
    sections = elf.section_headers(image) if image[:5] == elf.MAGIC + b"\x02" else []
    place = next((section.place for section in sections if section.name == ".nv_fatbin"), slice(None))
    at, end, _ = place.indices(len(image))
    while (at := image.find(_FATBIN, at, end)) >= 0:
        start = at + _HEADER.size
        at = start + elf.unpack(_HEADER, image, at)[1]
        if at > end:
            raise InvalidDataError(elf.DAMAGED)
        yield start, at


def _machine_code(image: mmap.mmap, at: int, end: int) -> Iterator[tuple[int, Cubin]]:
    while at < end:
        kind, header, size, architecture = elf.unpack(_ENTRY, image, at)
        if header < _ENTRY.size or at + header + size > end:
            raise InvalidDataError(elf.DAMAGED)
        if kind == _MACHINE_CODE:
            code = image[at + header : at + header + size]
            yield architecture, Cubin(code, b"" if _is_cubin(code) else image[at : at + header])
        at += header + size
