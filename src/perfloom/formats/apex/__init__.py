"""APEX's task trees: apex_tasktree.csv, which has all ranks, and tasktree.RANK.json, one a rank."""

from pathlib import Path

from perfloom.formats.apex import csv_tree, json_tree
from perfloom.formats.source import Source
from perfloom.model.profile import Profile


def sniff(source: Source) -> bool:
    return json_tree.sniff(source) or csv_tree.sniff(source)


def sniff_folder(folder: Path) -> bool:
    return any(map(json_tree.sniff, _rank_files(folder)))


def read(source: Source) -> Profile:
    return json_tree.read([source]) if json_tree.sniff(source) else csv_tree.read(source)


def read_folder(folder: Path) -> Profile:
    """The CSV file comes first, because it has the counters and does not cap times."""
    table = Source.find(folder / "apex_tasktree.csv")
    return csv_tree.read(table) if table and csv_tree.sniff(table) else json_tree.read(_rank_files(folder))


def _rank_files(folder: Path) -> list[Source]:
    return [Source(path) for path in sorted(folder.glob("tasktree.*.json*")) if path.is_file()]
