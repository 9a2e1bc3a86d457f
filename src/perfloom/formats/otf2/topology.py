"""Which rank, thread and host each OTF2 location is."""

import numpy as np

from perfloom.errors import InvalidDataError
from perfloom.formats.otf2.definitions import COMM_LOCATIONS, MPI, Definitions
from perfloom.formats.otf2.records import Definition
from perfloom.formats.threads import Thread, order_threads
from perfloom.model.locations import LocationKind, rank_column

_KINDS = {2: LocationKind.STREAM, 3: LocationKind.SAMPLER}
_ACCELERATOR_GROUP = 2


class Topology:
    """Orders locations by rank, and a rank's threads before its streams and samplers."""

    def __init__(self, definitions: Definitions) -> None:
        located = {
            id_: (name, _KINDS.get(kind, LocationKind.THREAD), group)
            for id_, name, kind, group in definitions.rows(Definition.LOCATION, "id name type group")
        }
        if not located:
            raise InvalidDataError("the OTF2 definitions name no location")
        groups = {
            row[0]: row[1:] for row in definitions.rows(Definition.LOCATION_GROUP, "id type node creator")
        }
        # An accelerator's context belongs to the process that made it.
        owners = {id_: maker for id_, (kind, _, maker) in groups.items() if kind == _ACCELERATOR_GROUP}
        process_of = {
            id_: owners[group] if owners.get(group) in groups else group
            for id_, (_, _, group) in located.items()
        }

        world = next((g for g in definitions.groups() if (g.type, g.paradigm) == (COMM_LOCATIONS, MPI)), None)
        main_threads = [] if world is None else world.members.tolist()
        rank_of_process = {process_of[id_]: rank for rank, id_ in enumerate(main_threads) if id_ in located}
        working = {process_of[id_] for id_, (_, kind, _) in located.items() if kind == LocationKind.THREAD}
        working = working or set(process_of.values())
        for rank, process in enumerate(sorted(working - rank_of_process.keys()), start=len(main_threads)):
            rank_of_process[process] = rank
        self.rank_of = {id_: rank_of_process.get(process, -1) for id_, process in process_of.items()}

        nodes = {row[0]: row[1] for row in definitions.rows(Definition.SYSTEM_NODE, "id name")}
        host_of = {id_: nodes.get(node, -1) for id_, (_, node, _) in groups.items()}
        names = definitions.strings(name for name, _, _ in located.values())
        hosts = definitions.strings(host_of.get(process, -1) for process in process_of.values())
        ids, mains = list(located), set(main_threads)
        threads = [
            Thread(
                rank if rank >= 0 else None,
                (id_ not in mains, id_),
                located[id_][1],
                name or None,
                host or None,
            )
            for (id_, rank), name, host in zip(self.rank_of.items(), names, hosts, strict=True)
        ]
        self.locations, row = order_threads(threads)
        self.location_ids = [ids[at] for at in np.argsort(row).tolist()]
        self.ranks: list[int] = rank_column(self.locations).tolist()
