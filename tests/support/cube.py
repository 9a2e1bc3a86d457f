"""Writes small Cube 4 archives."""

import gzip
import io
import struct
import tarfile
import zlib
from dataclasses import dataclass
from xml.sax.saxutils import escape

import numpy as np


@dataclass
class Stored:
    """A metric. `rows` has the values as the file stores them, by call path such as "main;solve"."""

    name: str
    rows: dict
    type: str = "EXCLUSIVE"
    dtype: str = "DOUBLE"
    layout: str = "d"
    unit: str = "sec"
    title: str = ""


def process(rank, *ids):
    threads = "".join(
        f'<location Id="{id_}"><name>T{n}</name><rank>{n}</rank><type>thread</type></location>'
        for n, id_ in enumerate(ids)
    )
    about = f"<name>MPI Rank {rank}</name><rank>{rank}</rank><type>process</type>"
    return f"<locationgroup>{about}{threads}</locationgroup>"


def cube_members(paths, metrics, groups, order="<", dense=False, compressed=None, regions=None):
    """`paths` are in pre-order. `compressed` is the layout of the numbers in the table of blocks."""
    members = {}
    for id_, metric in enumerate(metrics):
        if not metric.rows:
            continue
        listed = _by_family(paths) if metric.type == "INCLUSIVE" else paths
        kept = [n for n, path in enumerate(listed) if dense or path in metric.rows]
        zeros = np.zeros_like(next(iter(metric.rows.values())), int)
        values = [metric.rows.get(listed[n], zeros) for n in kept]
        rows = [struct.pack(order + metric.layout * len(row), *np.array(row, object).flat) for row in values]
        positions = b"" if dense else struct.pack(f"{order}{len(kept) + 1}I", len(kept), *kept)
        members[f"{id_}.index"] = (
            b"CUBEX.INDEX" + struct.pack(f"{order}IHB", 1, 0, 3 if dense else 1) + positions
        )
        members[f"{id_}.data"] = (
            _compress(rows, order, compressed) if compressed else b"".join([b"CUBEX.DATA", *rows])
        )
    anchor = _anchor(paths, metrics, groups, regions or {}).encode()
    return {**members, "anchor.xml": gzip.compress(anchor) if compressed else anchor}


def write_archive(path, members):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def _by_family(paths):
    listed = []
    for path in paths:
        listed += [path] * (";" not in path) + [child for child in paths if child.rpartition(";")[0] == path]
    return listed


def _compress(rows, order, code):
    """With the code "q", as CubeW does if it is given the last row first, and no row of zeros."""
    table, blocks = [(0, 0, 0)] * len(rows), b""
    for n in reversed(range(len(rows))) if code == "q" else range(len(rows)):
        if code != "q" or any(rows[n]):
            block = zlib.compress(rows[n])
            table[n], blocks = (n * len(rows[0]), len(blocks), len(block)), blocks + block
    numbers = [len(rows), *(number for entry in table for number in entry)]
    return b"".join([b"ZCUBEX.DATA", struct.pack(f"{order}{len(numbers)}{code}", *numbers), blocks])


def _anchor(paths, metrics, groups, regions):
    distinct = dict.fromkeys(path.rpartition(";")[2].partition("|")[0] for path in paths)
    names = {name: id_ for id_, name in enumerate(distinct)}
    lines = ['<?xml version="1.0" encoding="UTF-8"?>\n\n<cube version="4.4">']
    lines += ['<attr key="Creator" value="a test"/>', "<metrics>"]
    lines += [
        f'<metric id="{id_}" type="{each.type}"><disp_name>{each.title or each.name}</disp_name>'
        f"<uniq_name>{each.name}</uniq_name><dtype>{each.dtype}</dtype><uom>{each.unit}</uom>"
        "<url/><descr/></metric>"
        for id_, each in enumerate(metrics)
    ]
    lines.append("</metrics><program>")
    for name, id_ in names.items():
        paradigm, role = regions.get(name, ("compiler", "function"))
        lines.append(
            f'<region id="{id_}" mod="app.c" begin="{id_ + 1}" end="-1"><name>{escape(name)}</name>'
            f"<mangled_name/><paradigm>{paradigm}</paradigm><role>{role}</role><url/><descr/></region>"
        )
    depth = 0
    for id_, path in enumerate(paths):
        name, _, value = path.rpartition(";")[2].partition("|")
        lines.append("</cnode>" * (depth - path.count(";")) + f'<cnode id="{id_}" calleeId="{names[name]}">')
        lines += [f'<parameter partype="numeric" parkey="n" parvalue="{value}"/>'] * bool(value)
        depth = path.count(";") + 1
    lines.append("</cnode>" * depth + "</program><system>")
    lines.append('<systemtreenode Id="0"><name>node n1</name><class>node</class>')
    groups = [
        group.replace("<locationgroup>", f'<locationgroup Id="{id_}">') for id_, group in enumerate(groups)
    ]
    return "\n".join([*lines, *groups, "</systemtreenode></system></cube>\n"])
