"""OTF2 traces, as Score-P, EZTrace and lo2s write them.

An archive is an anchor file NAME.otf2, global definitions in NAME.def, and a folder NAME with an event file
and a file of local definitions for each location.
"""

from pathlib import Path

from perfloom.errors import InputError, naming_file
from perfloom.formats.otf2.anchor import is_anchor, read_anchor
from perfloom.formats.otf2.definitions import Definitions
from perfloom.formats.otf2.events import EventLoader, list_location_files
from perfloom.formats.otf2.lookups import Communicators, Counters, Regions
from perfloom.formats.otf2.topology import Topology
from perfloom.formats.source import Source
from perfloom.model.origin import Origin
from perfloom.model.trace import Trace


def sniff(source: Source) -> bool:
    return is_anchor(source.head)


def sniff_folder(folder: Path) -> bool:
    return len(_anchors(folder)) == 1


def read_folder(folder: Path) -> Trace:
    return read(_anchors(folder)[0])


def read(source: Source) -> Trace:
    anchor = read_anchor(source.content())
    definition_file = _definition_file(source)
    with naming_file(definition_file.path):
        definitions = Definitions(definition_file.content(), anchor.definition_chunk_size)
    topology = Topology(definitions)
    files = list_location_files(definition_file.plain_path.with_suffix(""), topology.location_ids)
    regions, communicators, counters = (
        Regions(definitions),
        Communicators(definitions, topology),
        Counters(definitions),
    )
    return Trace(
        frames=regions.frames,
        locations=topology.locations,
        load=EventLoader(anchor, definitions, topology, files, regions, communicators, counters),
        counters=counters.definitions,
        communicators=communicators.definitions,
        origin=Origin(metadata={**anchor.metadata, **definitions.metadata()}),
    )


def _anchors(folder: Path) -> list[Source]:
    """Only a folder with global definitions can hold an archive, and an anchor is small."""
    entries = sorted(folder.iterdir())
    if not any(Source(entry).plain_path.suffix in (".def", ".otf2") for entry in entries):
        return []
    others = [Source(entry) for entry in entries if Source(entry).plain_path.suffix not in (".def", ".evt")]
    return [
        source
        for source in others
        if source.path.is_file() and source.path.stat().st_size < 2**16 and sniff(source)
    ]


def _definition_file(anchor: Source) -> Source:
    expected = anchor.plain_path.with_suffix(".def")
    if found := Source.find(expected):
        return found
    # The anchor alone was renamed.
    beside = [Source(path) for path in anchor.path.parent.iterdir()]
    candidates = [source for source in beside if source.plain_path.suffix == ".def"]
    if len(candidates) == 1 and not Source.find(candidates[0].plain_path.with_suffix(".otf2")):
        return candidates[0]
    raise InputError(expected, "is missing; an OTF2 trace cannot be read without its definitions")
