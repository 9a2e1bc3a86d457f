"""These formats are other tools', but perfloom adds fields of its own, whose meaning must not change."""

import pytest

import perfloom as pf
from tests.support import DATA
from tests.support.builders import costs_of


@pytest.mark.parametrize(("format", "ranks"), [("dot", 1), ("pprof", 2), ("speedscope", 2), ("hatchet", 2)])
def test_what_the_first_release_wrote_still_reads(format, ranks):
    profile = pf.read(DATA / "exports" / f"v1.{format}")
    assert costs_of(profile) == {"main": 0.25, "main;solve": 1.625}
    assert (profile.default_metric.name, profile.default_metric.unit, profile.ranks) == ("time", "J", ranks)
