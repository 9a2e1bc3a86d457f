"""Models on disk: one safetensors file, whose metadata has all that is not an array."""

import os
import zlib
from dataclasses import dataclass, replace
from importlib import resources
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from perfloom.errors import InputError, MissingDependencyError
from perfloom.openmp.calibration import MOST_ROWS, WIDTH, Calibration
from perfloom.openmp.cost.machine import Machine
from perfloom.openmp.cost.terms import TERMS
from perfloom.openmp.model import Experience, Model
from perfloom.openmp.recall import Recall
from perfloom.store import atomic_writer

# Prices, the network and the recalled sizes mean something only with the terms, inputs and hashes that they
# were fitted with. A change to any of those needs a new version.
_KEY, _VERSION = "perfloom.openmp", 1
_DATA = resources.files("perfloom.openmp") / "presets"
_SUITE, _SUITE_DESCRIPTION = (
    "suite",
    "A virtual machine with 2 CPU threads and no GPU; trained on the bundled suite",
)


class _Stamp(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1, le=2**31)]


@dataclass(frozen=True)
class _Facts:
    version: int
    description: str
    machine: Machine
    experience: dict[str, Experience]
    known: dict[int, tuple[float, float]]
    network_devices: tuple[str, ...]
    checksum: int


@dataclass(frozen=True)
class _Preset:
    description: str
    machine: Machine
    experience: dict[str, Experience]


def presets() -> dict[str, str]:
    """The name and description of each machine that needs no training."""
    return {**{name: it.description for name, it in _presets().items()}, _SUITE: _SUITE_DESCRIPTION}


def _presets() -> dict[str, _Preset]:
    return msgspec.json.decode((_DATA / "machines.json").read_bytes(), type=dict[str, _Preset])


def load_model(model: Model | str | os.PathLike[str]) -> Model:
    """A file that `save_model` wrote, or the name of a preset. A model comes back as it is."""
    if isinstance(model, Model):
        return model
    path = Path(model)
    if path.is_file():
        return _read(path)
    if str(model) == _SUITE:
        return _suite()
    if (preset := _presets().get(str(model))) is None:
        cause = "is a folder" if path.is_dir() else "no such file"
        raise InputError(path, f"{cause}, and no preset: those are {', '.join(presets())}")
    # The network has seen no GPU, and none of this machine's kernels.
    return Model(preset.description, preset.machine, preset.experience, _suite().network, {}, ("cpu",))


def _suite() -> Model:
    with resources.as_file(_DATA / "suite.safetensors") as path:
        return replace(_read(path), description=_SUITE_DESCRIPTION, recall=None)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    arrays = {f"network.{name}": it for name, it in model.network.items()}
    if model.calibration:
        arrays |= {"points": model.calibration.points, "residuals": model.calibration.residuals}
    if model.recall:
        arrays |= {"keys": model.recall.keys, "shifts": model.recall.shifts}
    arrays = {name: np.ascontiguousarray(it) for name, it in arrays.items()}
    facts = _Facts(
        _VERSION,
        model.description,
        model.machine,
        dict(model.experience),
        dict(model.known),
        model.network_devices,
        _checksum(arrays),
    )
    content = import_safetensors().numpy.save(arrays, {_KEY: msgspec.json.encode(facts).decode()})
    with atomic_writer(path) as stream:
        stream.write(content)


def _read(path: Path) -> Model:
    library = import_safetensors()
    try:
        with library.safe_open(path, "numpy") as file:
            text, names = (file.metadata() or {})[_KEY], file.keys()
            if (version := msgspec.json.decode(text, type=_Stamp).version) != _VERSION:
                cause = (
                    f"is a model of version {version}, and this perfloom reads {_VERSION}; upgrade perfloom"
                )
                raise InputError(path, cause)
            if any(file.get_slice(name).get_dtype() not in ("F32", "F64", "U64") for name in names):
                raise InputError(path, "is damaged")
            arrays = {name: file.get_tensor(name) for name in names}
        facts = msgspec.json.decode(text, type=_Facts)
    except (library.SafetensorError, msgspec.DecodeError, KeyError, RecursionError):
        raise InputError(path, "is no model that `perfloom omp train` wrote, or is cut short") from None
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
    if facts.checksum != _checksum(arrays) or not (_are_plausible(facts) and _fit_together(arrays)):
        raise InputError(path, "is damaged")
    network = {
        name.removeprefix("network."): it for name, it in arrays.items() if name.startswith("network.")
    }
    return Model(
        facts.description,
        facts.machine,
        facts.experience,
        network,
        facts.known,
        facts.network_devices,
        Recall(arrays["keys"], arrays["shifts"]) if "keys" in arrays else None,
        Calibration(arrays["points"], arrays["residuals"]) if "points" in arrays else None,
    )


def _are_plausible(facts: _Facts) -> bool:
    """The checksum covers the arrays alone."""
    machine, seen = facts.machine, facts.experience.values()
    counts = (machine.cpu_threads, machine.team_threads, machine.most_teams)
    sizes = [*facts.known.values(), *(it.iterations for it in seen)]
    return (
        machine.prices_us.keys() == TERMS.keys()
        and {*facts.experience, *facts.network_devices} <= {"cpu", "gpu"}
        and all(1 <= it <= 2**31 for it in counts)
        and all(1e-100 < it < 1e100 for it in (*machine.prices_us.values(), *chain(*sizes)))
        and all(abs(margin) < 300 for it in seen for margin in (*it.new_kernel, *it.known_kernel))
    )


def _fit_together(arrays: dict[str, Any]) -> bool:
    """The checksum does not cover shapes and types. Those of the network are checked when it runs."""
    shapes = {
        name: (it.dtype.str, *it.shape) for name, it in arrays.items() if not name.startswith("network.")
    }
    wanted: dict[str, tuple[object, ...]] = {}
    if rows := np.size(arrays.get("shifts", ())):
        wanted |= {"keys": ("<u8", rows), "shifts": ("<f8", rows)}
    if 0 < (rows := np.size(arrays.get("residuals", ()))) <= MOST_ROWS:
        wanted |= {"points": ("<f8", rows, WIDTH), "residuals": ("<f8", rows)}
    return shapes == wanted and all(np.isfinite(it).all() for it in arrays.values())


def _checksum(arrays: dict[str, Any]) -> int:
    return zlib.crc32(b"".join(name.encode() + arrays[name].tobytes() for name in sorted(arrays)))


def import_safetensors() -> Any:
    try:
        import safetensors.numpy
    except ImportError:
        raise MissingDependencyError.for_extra("openmp", "a safetensors file") from None
    return safetensors
