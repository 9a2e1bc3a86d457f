"""What a partition offers, and whether two jobs can have half a node each there."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

from perfloom.colocate.slurm import client
from perfloom.errors import UsageError
from perfloom.process import ProgramError

_COUNT = re.compile(r"[0-9]{1,18}")
_UNUSABLE = re.compile(r"\bDOWN|DRAIN|FAIL|FUTURE|INVAL|MAINT|NOT_RESP|UNKNOWN|\*")


@dataclass(frozen=True)
class Node:
    name: str
    cpus: int
    half: int  # the CPUs of half its cores, or of half its sockets where Slurm hands out those
    memory_mb: int
    idle: bool
    usable: bool


@dataclass(frozen=True)
class Partition:
    name: str
    cluster: str
    state: str
    nodes: tuple[Node, ...]
    max_time_s: float
    counts_memory: bool  # whether a job starts only if the memory that it asks for is free
    max_mb_per_cpu: float
    max_mb_per_node: float
    obstacle: str | None  # why jobs cannot share nodes
    doubts: tuple[str, ...]  # why they may not keep to their halves

    def check_open(self) -> None:
        if self.state != "UP":
            raise UsageError(f"partition {self.name} is {self.state}, so its jobs would not start")

    def check_sharing(self, nodes: list[Node]) -> None:
        obstacle = self.obstacle
        if obstacle is None and not all(node.half for node in nodes):
            obstacle = "Slurm cannot divide its nodes, which have one core or are handed out as one socket"
        if obstacle:
            raise UsageError(
                f"partition {self.name} does not allow sharing: {obstacle}; nothing was submitted"
            )

    def named(self, names: list[str], *, working: bool = True) -> list[Node]:
        nodes = {node.name: node for node in self.nodes}
        for name in names:
            if name not in nodes:
                raise UsageError(f"partition {self.name} has no node {name}")
            if working and not nodes[name].usable:
                raise UsageError(f"node {name} takes no jobs now; see sinfo")
        return [nodes[name] for name in dict.fromkeys(names)]

    def alike(self, count: int | None = None) -> list[Node]:
        """`count` working nodes of one size, idle ones first. By default, all of the commonest size."""
        sizes: dict[tuple[int, int], list[Node]] = defaultdict(list)
        for node in sorted(self.nodes, key=lambda it: not it.idle):
            # Nodes of one kind often report slightly different amounts of memory.
            sizes[node.cpus, round(4 * math.log2(max(node.memory_mb, 1)))] += [node] * node.usable
        best: list[Node] = max(
            (nodes[:count] for nodes in sizes.values()),
            key=lambda nodes: (len(nodes), sum(it.idle for it in nodes)),
            default=[],
        )
        if len(best) < (count or 1):
            raise UsageError(
                f"partition {self.name} has {len(best)} working nodes of one size, not {count or 1}"
            )
        return best


def read_partition(name: str | None) -> Partition:
    """By default, the cluster's default partition."""
    config = dict(re.findall(r"(?m)^(\w+) *= (.*)$", client.call("scontrol", "show", "config")))
    offered = _records("partition")
    chosen = [it for it in offered if it["PartitionName"] == name or (not name and it["Default"] == "YES")]
    if not chosen:
        names = ", ".join(it["PartitionName"] for it in offered)
        missing = f"partition {name}" if name else "default partition"
        raise UsageError(f"Slurm has no {missing}; --partition takes one of: {names}")
    own = chosen[0]
    unit = own.get("SelectTypeParameters", "NONE").upper()
    unit = config.get("SelectTypeParameters", "").upper() if unit == "NONE" else unit
    hosts = [] if own["Nodes"] in ("", "(null)") else _records("node", own["Nodes"])
    return Partition(
        own["PartitionName"],
        config.get("ClusterName", ""),
        own["State"],
        tuple(_node(it, "CR_SOCKET" in unit) for it in hosts),
        client.seconds_of(own["MaxTime"]) or math.inf,
        "MEMORY" in unit,
        _most("MaxMemPerCPU", own, config),
        _most("MaxMemPerNode", own, config),
        _obstacle(own, config),
        tuple(_doubts(own, config)),
    )


class _Record(dict[str, str]):
    def __missing__(self, name: str) -> str:
        raise ProgramError(f"scontrol shows no {name} for {self._title}")

    def count(self, name: str, default: int | None = None) -> int:
        if default is not None and name not in self:
            return default
        if not _COUNT.fullmatch(self[name]):
            raise ProgramError(
                f"scontrol shows {name}={self[name][:40]} for {self._title}, which is no number"
            )
        return int(self[name])

    @property
    def _title(self) -> str:
        return f"node {self['NodeName']}" if "NodeName" in self else f"partition {self.get('PartitionName')}"


def _records(kind: str, *names: str) -> list[_Record]:
    """Free text such as a node's reason comes last, so the first value of a key is the true one."""
    lines = client.call("scontrol", "--all", "--oneliner", "show", kind, *names).split("\n")
    wanted = (line for line in lines if line.startswith(f"{kind.title()}Name="))
    return [_Record(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line))) for line in wanted]


def _node(record: _Record, by_socket: bool) -> Node:
    total, units = record.count("CPUTot"), record.count("Sockets")
    units *= 1 if by_socket else record.count("CoresPerSocket")
    cpus, unit = record.count("CPUEfctv", total), max(total // max(units, 1), 1)
    memory = record.count("RealMemory") - record.count("MemSpecLimit", 0)
    state = record["State"]
    return Node(
        record["NodeName"],
        cpus,
        cpus // unit // 2 * unit,
        memory,
        state == "IDLE",
        cpus > 0 and memory > 0 and not _UNUSABLE.search(state),
    )


def _most(name: str, *places: dict[str, str]) -> float:
    return next((int(it[name]) for it in places if _COUNT.fullmatch(it.get(name, ""))), 0) or math.inf


def _obstacle(partition: dict[str, str], config: dict[str, str]) -> str | None:
    if partition["OverSubscribe"] == "EXCLUSIVE":
        return "it gives every job whole nodes (OverSubscribe=EXCLUSIVE)"
    if partition.get("Exclusive") in ("NODE", "TOPO") or partition.get("ExclusiveTopo") == "YES":
        return "it gives every job whole nodes"
    if config.get("SelectType") == "select/linear":
        return "this Slurm hands out whole nodes and not cores (SelectType=select/linear)"
    return None


def _doubts(partition: dict[str, str], config: dict[str, str]) -> list[str]:
    doubts = []
    if not re.search("affinity|cgroup", config.get("TaskPlugin", "")):
        doubts.append(
            "this Slurm does not bind jobs to their cores (TaskPlugin), so partners may use the same ones"
        )
    if re.match(r"FORCE(?!:1$)", partition["OverSubscribe"]):
        doubts.append("the partition forces oversubscription, so other jobs may use the plan's cores")
    return doubts
