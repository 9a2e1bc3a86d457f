import json

import pytest

import perfloom as pf
from tests.support import EXAMPLES
from tests.support.builders import costs_of, profile_of
from tests.support.profile_files import hatchet_literal


@pytest.fixture
def hatchet():
    return pytest.importorskip("hatchet")


def read(tmp_path, document):
    (tmp_path / "saved").write_text(document if isinstance(document, str) else json.dumps(document))
    return pf.read(tmp_path / "saved")


TREES = [
    hatchet_literal("main", 1, 6, hatchet_literal("a", 2, 5, hatchet_literal("b", 3, 3))),
    hatchet_literal("other", 4, 4),
]
COSTS = {"main": 1, "main;a": 2, "main;a;b": 3, "other": 4}


def test_a_literal(tmp_path):
    profile = read(tmp_path, TREES)
    assert (costs_of(profile), profile.format, profile.warnings) == (COSTS, "hatchet", ())
    assert [metric.name for metric in profile.metrics] == ["time"]


def test_what_hatchet_itself_saves(tmp_path, hatchet):
    frame = hatchet.GraphFrame.from_literal(TREES)
    assert costs_of(read(tmp_path, frame.to_json())) == COSTS
    assert costs_of(read(tmp_path, json.dumps(frame.to_literal(), default=float))) == COSTS


def test_a_node_with_two_parents_counts_once(tmp_path):
    shared = hatchet_literal("shared", 5, 5, _hatchet_nid=9)
    profile = read(
        tmp_path,
        [
            hatchet_literal(
                "main", 0, 5, hatchet_literal("a", 0, 5, shared), hatchet_literal("b", 0, 5, shared)
            )
        ],
    )
    assert costs_of(profile) == {"main": 0, "main;a": 0, "main;a;shared": 5, "main;b": 0}
    assert "another parent" in profile.warnings[0]


def test_inclusive_values_alone_statistics_and_nan(tmp_path):
    tree = hatchet_literal(
        "main", None, 6, hatchet_literal("a", None, 4, **{"max (inc)": float("nan")}), **{"max (inc)": 7}
    )
    text = json.dumps([tree]).replace('"time": null, ', "")
    profile = read(tmp_path, text)
    assert costs_of(profile) == {"main": 2, "main;a": 4}
    assert (profile.metric("max (inc)").aggregation, profile.inclusive("max (inc)")[0]) == ("max", 7)


def test_statements_that_hatchet_counted_twice(tmp_path, hatchet, corpus):
    frame = hatchet.GraphFrame.from_hpctoolkit(str(corpus / "profiles/hpctoolkit-xml/cpi"))
    profile = read(tmp_path, frame.to_json())
    assert (profile.ranks, profile.total()) == (4, pytest.approx(3.998242e6, rel=1e-4))


@pytest.mark.parametrize(
    "profile",
    [
        profile_of({"main": [1, 0], "main;a": [0.5, 2], "b": [0, 3]}),
        pf.read_profile(EXAMPLES / "imbalance/traces/before"),
    ],
)
def test_what_we_write_reads_back_and_opens_in_hatchet(tmp_path, profile):
    pf.write(profile, tmp_path / "out", format="hatchet")
    back = pf.read(tmp_path / "out")
    assert (costs_of(back), back.metrics, back.ranks) == (costs_of(profile), profile.metrics, profile.ranks)
    frame = pytest.importorskip("hatchet").GraphFrame.from_json((tmp_path / "out").read_text())
    assert frame.dataframe["time"].sum() == pytest.approx(profile.total())
    assert "main" in frame.tree() or "Working" in frame.tree()


def test_hdf5_points_to_from_hatchet(tmp_path, cli):
    (tmp_path / "saved.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    assert "from_hatchet" in cli("top", tmp_path / "saved.h5").refusal()


def test_rows_must_share_their_columns(tmp_path):
    with pytest.raises(pf.InputError, match="under 1 in 100 of its 503 columns"):
        read(tmp_path, [hatchet_literal("f", 1, 1, **{f"metric {n}": 1}) for n in range(500)])


def test_a_metric_with_text_among_its_numbers_is_pointed_out(tmp_path):
    profile = read(tmp_path, [hatchet_literal("f", 1, 1, bytes=8), hatchet_literal("", 1, 1, bytes="n/a")])
    assert costs_of(profile) == {"f": 1, "(unnamed)": 1}
    assert profile.warnings == ("'bytes' has values that are no numbers, so it is left out",)


@pytest.mark.filterwarnings("error")
def test_a_total_that_overflows_is_refused_without_a_warning(tmp_path):
    with pytest.raises(pf.InputError, match="not finite"):
        read(tmp_path, [hatchet_literal(name, 1e308, 1e308) for name in "fg"])
