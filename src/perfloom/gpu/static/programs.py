"""NVIDIA's binary utilities, from a CUDA toolkit or from its Python packages."""

import importlib.util
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from perfloom import process
from perfloom.errors import InvalidDataError, MissingDependencyError

# nvdisasm takes about a second for a megabyte.
_LEAST_LIMIT_S, _LIMIT_S_A_BYTE = 60, 60 / 2**20


def installed(name: str) -> list[str]:
    """Every copy of the program, the user's own toolkit first."""
    homes = [os.environ.get(variable) for variable in ("CUDA_HOME", "CUDA_PATH")]
    folders = [Path(home, "bin") for home in homes if home]
    if nvcc := shutil.which("nvcc"):
        folders.append(Path(nvcc).resolve().parent)
    if package := importlib.util.find_spec("nvidia"):
        for root in package.submodule_search_locations or ():
            folders += sorted(Path(root).glob("*/bin"), reverse=True)
    found = [shutil.which(name), *(shutil.which(folder / name) for folder in folders)]
    return list(dict.fromkeys(os.path.realpath(each) for each in found if each))


def run_utility(name: str, arguments: Sequence[str], folder: Path, size: int) -> Path:
    """The file in `folder` that holds what it printed for an input of `size` bytes.

    Each version knows only some architectures, so all that are installed get a turn.
    """
    printed, complaints = folder / f"{name}.txt", []
    limit = _LEAST_LIMIT_S + _LIMIT_S_A_BYTE * size
    for program in installed(name):
        with printed.open("wb") as stream:
            finished = process.run([program, *arguments], cwd=folder, stdout=stream, timeout=limit)
        if finished.timed_out:
            raise InvalidDataError(
                f"{name} was stopped after {limit:.0f} s on its GPU code, which may be damaged"
            )
        if finished.status == 0:
            return printed
        complaints.append(finished.last_words)
    if complaints:
        raise InvalidDataError(f"{name} cannot read its GPU code{complaints[0]}")
    raise MissingDependencyError(
        f"reading this CUDA binary needs {name}: load a CUDA toolkit, or run pip install nvidia-cuda-{name}"
    )
