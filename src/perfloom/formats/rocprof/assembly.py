"""From the files of one run, and the description of its GPU, to `Kernels`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from perfloom.errors import naming_file
from perfloom.formats.rocprof.counters import with_measures
from perfloom.formats.rocprof.headers import Header, header_of
from perfloom.formats.rocprof.tables import read_launches
from perfloom.formats.source import Source
from perfloom.model.kernels import Kernels, merge_passes
from perfloom.model.origin import Origin

# Our column, its factor, and its names in rocprof-compute's sysinfo.csv and rocprofv3's agent_info.csv.
_DEVICE = {
    "processors": (1, "cu_per_gpu numCU Cu_Count"),
    "device clock": (1e6, "max_sclk sclk Max_Engine_Clk_Fcompute"),
    "device lanes": (1, "wave_size waveSize Wave_Front_Size"),
    "device waves": (1, "max_waves_per_cu maxWavesPerCU Max_Waves_Per_Cu"),
    "device engines": (1, "se_per_gpu numSE Num_Shader_Banks"),
    "device dies": (1, "num_xcd Num_Xcc"),
    "device channels": (1, "total_l2_chan L2Banks"),
    "device shared": (1024, "Lds_Size_In_Kb"),
    "dram_peak": (1e9, "hbm_bw hbmBW"),
}
_AGENT_FACT = re.compile(r"^  (\w[^:\n]*): +([^(\n]*)", re.MULTILINE)
_ROCMINFO = {
    "Name": "name",
    "Marketing Name": "Product_Name",
    "Device Type": "Agent_Type",
    "Compute Unit": "Cu_Count",
    "Max Clock Freq. (MHz)": "Max_Engine_Clk_Fcompute",
    "Shader Engines": "Num_Shader_Banks",
    "Wavefront Size": "Wave_Front_Size",
    "Max Waves Per CU": "Max_Waves_Per_Cu",
}
# Bytes a second, from AMD's data sheets, by architecture and number of compute units.
_DRAM_PEAKS = {
    ("gfx908", 120): 1.2288e12,
    ("gfx90a", 104): 1.6384e12,
    ("gfx90a", 110): 1.6384e12,
    ("gfx942", 228): 5.3e12,
    ("gfx942", 304): 5.3e12,
    ("gfx950", 256): 8e12,
}


def read_run(sources: Sequence[Source], neighbours: Mapping[Source, Header]) -> Kernels:
    passes = []
    for source in sources:
        header = header_of(source)
        assert header
        with naming_file(source.path):
            passes.append(read_launches(source, header))
    launches = merge_passes(passes) if len(passes) > 1 else passes[0]
    described = [row for header in neighbours.values() if header.kind == "device" for row in header.sample]
    facts, device = _device(described or _agents(sources[0].path.parent))
    launches = launches.with_columns(pl.lit(value, pl.Float64).alias(name) for name, value in device.items())
    return Kernels.of(with_measures(launches), Origin({"vendor": "AMD", **facts}))


def _agents(folder: Path) -> list[dict[str, str]]:
    """From what rocminfo printed, which rocprof keeps beside its results."""
    texts = [Source(path).text() for path in sorted(folder.glob("*.sysinfo.txt"))[:1] if path.is_file()]
    return [
        {_ROCMINFO.get(key, key): value.strip() for key, value in _AGENT_FACT.findall(agent)}
        for text in texts
        for agent in re.split(r"\nAgent \d+", text)[1:]
    ]


def _device(agents: Sequence[Mapping[str, str]]) -> tuple[dict[str, Any], dict[str, float]]:
    """Of the largest GPU, which leaves out one that is part of the CPU."""
    rows = [row for row in agents if row.get("Agent_Type", "GPU") == "GPU"]
    if not rows:
        return {}, {}
    rows.sort(key=lambda row: row.get("Cu_Count", "").zfill(6), reverse=True)

    def text(names: str) -> str:
        return next((rows[0][name] for name in names.split() if rows[0].get(name)), "")

    device = {
        ours: float(text(names)) * factor
        for ours, (factor, names) in _DEVICE.items()
        if re.fullmatch(r"\d{1,9}(?:\.\d{1,20})?", text(names)) and float(text(names))
    }
    architecture = text("gpu_arch gpu_soc name")
    if peak := _DRAM_PEAKS.get((architecture, int(device.get("processors", 0)))):
        device.setdefault("dram_peak", peak)
    is_recent = bool(re.fullmatch(r"gfx9[45]\d", architecture))
    device["device line"] = 128 if is_recent else 64
    if is_recent or architecture == "gfx90a":
        device["device has one register file"] = 1
        device["fp64_slowdown"] = 1
    return {"device": text("gpu_model Product_Name name"), "architecture": architecture}, device
