"""The .sts file, which names chares, entry methods, user events and counters."""

import re
from collections.abc import Mapping

import numpy as np

from perfloom import limits
from perfloom._native.arrays import Indexes, Ints
from perfloom.errors import InvalidDataError
from perfloom.model import units
from perfloom.model.arrays import indexes
from perfloom.model.definitions import Counter
from perfloom.model.frames import FrameIndex, Kind

_FACTS = {
    "MACHINE": "machine",
    "HOSTNAME": "host",
    "COMMANDLINE": "command",
    "TIMESTAMP": "date",
    "CHARMVERSION": "charm_version",
    "VERSION": "format_version",
}
_MOST_HARDWARE_COUNTERS = 64
_LONGEST_CHARE_NAME = 4096  # since each of its entry methods repeats it; the rest is cut off


class Symbols:
    """Counters come in this order: those of the hardware, the use of memory, the user's statistics."""

    def __init__(self, text: str) -> None:
        text = "\n".join(line.strip() for line in text.split("\n"))

        def lines(pattern: str) -> list[tuple[str, ...]]:
            return [found.groups() for found in re.finditer(rf"^{pattern}$", text, re.MULTILINE)]

        def names(keyword: str) -> dict[int, str]:
            return {int(id_): name for id_, name in lines(rf"{keyword} (-?\d{{1,9}})\b[ \t]*+(.*)")}

        processors = lines(r"PROCESSORS[ \t]+(\d{1,9})")
        if not processors or not lines("END"):
            raise InvalidDataError("the .sts file is cut short or damaged")
        self.processors = int(processors[0][0])
        self.metadata = {
            key: fact.strip('"') for word, key in _FACTS.items() for (fact,) in lines(f"{word} (.*)")
        }

        # Newer versions quote names, and add the dimensions of a chare.
        chares = {id_: re.sub(r'^"(.*)"(?: -?\d+)?$', r"\1", name) for id_, name in names("CHARE").items()}
        index = FrameIndex()
        self._entries = {}
        for id_, name, chare in lines(r'ENTRY \w+ (-?\d{1,9})[ \t]++"?(.*?)"? (-?\d{1,9}) -?\d+'):
            owner = chares.get(int(chare))
            self._entries[int(id_)] = index.add(f"{owner[:_LONGEST_CHARE_NAME]}::{name}" if owner else name)
        self.user_events = {id_: name or f"user event {id_}" for id_, name in names("EVENT").items()}
        self._brackets = {id_: index.add(name, Kind.ANNOTATION) for id_, name in self.user_events.items()}
        self.idle, self.pack, self.unpack = (
            index.add("Idle", Kind.IDLE),
            index.add("Pack"),
            index.add("Unpack"),
        )
        self.undefined_entry = index.add("(undefined entry method)", Kind.PLACEHOLDER)
        self._undefined_bracket = index.add("(unnamed user event)", Kind.ANNOTATION)
        self.frames = index.table()

        hardware, statistics = names("PAPI_EVENT"), names("STAT")
        limits.check_count(len(hardware), _MOST_HARDWARE_COUNTERS, "PAPI counters")
        self.hardware_counters = self.memory = len(hardware)
        self._statistics = {id_: counter for counter, id_ in enumerate(statistics, start=self.memory + 1)}
        self.counters = (
            *(Counter(name, units.COUNT, "total", True) for name in hardware.values()),
            Counter("memory", units.BYTES, "level", False),
            *(Counter(name, None, "level", False) for name in statistics.values()),
        )

    def entry_frames(self, ids: Ints) -> Indexes:
        return _translate(ids, self._entries, self.undefined_entry)

    def bracket_frames(self, ids: Ints) -> Indexes:
        return _translate(ids, self._brackets, self._undefined_bracket)

    def statistics(self, ids: Ints) -> Indexes:
        return _translate(ids, self._statistics, -1)


def _translate(ids: Ints, table: Mapping[int, int], default: int) -> Indexes:
    distinct, which = np.unique(ids, return_inverse=True)
    return indexes([table.get(id_, default) for id_ in distinct.tolist()])[which]
