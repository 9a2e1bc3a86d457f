"""`match` and `inspect` for sample profiles."""

from pathlib import Path

import polars as pl

from perfloom.errors import InputError
from perfloom.pgo import belonging
from perfloom.pgo.binary.program import Program
from perfloom.pgo.overlap import overlap
from perfloom.pgo.results import Matching, Staleness
from perfloom.pgo.samples.code import BUILD_ADVICE, Code, profile_names
from perfloom.pgo.samples.inference import complete
from perfloom.pgo.samples.pairing import pair_versions
from perfloom.pgo.samples.profile import FUNCTION, SITE, SampleProfile
from perfloom.pgo.samples.rewriting import rewrite
from perfloom.pgo.samples.staleness import staleness
from perfloom.pgo.samples.summary import summarise
from perfloom.pgo.samples.text import read_profile, write_profile


def match_samples(old_binary: Path, profile: Path, new_binary: Path, output: Path | None) -> Matching:
    """Writes the profile with the lines and names of the new version."""
    original, programs = read_profile(profile), (Program(old_binary), Program(new_binary))
    belonging.check_machines(*programs)
    # A function that only one version has may be renamed code, or have code of the profile's inlined.
    names = original.names()
    wanted = names | (set(profile_names(programs[0])["name"]) ^ set(profile_names(programs[1])["name"]))
    old = Code(programs[0], wanted, names)
    warnings = _check_belonging(profile, original, old)
    new = Code(programs[1], wanted, names)
    if old.places["discriminator"].max() and not new.places["discriminator"].max():
        warnings.append(
            f"{new_binary} has no discriminators, so blocks of one line are merged; {BUILD_ADVICE}"
        )
    pairing = pair_versions(old, new)
    result = complete(rewrite(original, pairing, old, new), original, pairing, new)
    if not result.samples:
        raise InputError(new_binary, f"has none of the functions that ran in {old_binary}")
    matching = summarise(original, result, pairing, sorted({*old.undecodable, *new.undecodable}), warnings)
    if output:
        write_profile(result, output)
    return matching


def inspect_samples(binary: Path, profile: Path) -> Staleness:
    samples = read_profile(profile)
    return staleness(samples, Code(Program(binary), samples.names(), samples.names()))


def samples_overlap(first: Path, second: Path) -> float:
    """The share of samples that two profiles have in common, by function and site, inlined or not."""
    return overlap(*(read_profile(path).counts.select(FUNCTION, *SITE, "count") for path in (first, second)))


def _check_belonging(path: Path, profile: SampleProfile, old: Code) -> list[str]:
    found = staleness(profile, old)
    if not found.stale_functions:
        return []
    example = found.rows.filter(pl.col("state").is_in(["stale", "missing"]))["name"][0]
    return [
        belonging.misfit(path, old.path, found.stale_share, found.stale_functions, example, "debug lines")
    ]
