"""Each figure holds the numbers that its input was built from, and a browser draws it."""

import math
from itertools import combinations

import numpy as np
import pytest

import perfloom as pf
from perfloom.report import plots
from perfloom.report.plots.palette import ACTIVITY_COLOURS, Palette
from perfloom.report.plots.parts import text
from tests.report.inputs import kernels, late_sender
from tests.support.builders import TraceBuilder, profile_of
from tests.support.runs import study

PROFILE = profile_of({"main": [1, 1], "main;solve": [8, 4], "main;solve;MPI_Barrier": [2, 6]})
MARKUP = "<b>$x$ %{y} &lt</b>"


def by_name(figure):
    return {trace.name: trace for trace in figure.data}


def test_flame_graph():
    boxes = plots.flame_graph(PROFILE).data[0]
    assert boxes.labels == ("all", "main", "solve", "MPI_Barrier")
    assert (boxes.parents, list(boxes.values)) == (("", "0", "1", "2"), [0, 2, 12, 8])
    boxes = plots.flame_graph(PROFILE, inverted=True).data[0]
    on_top = [name for name, parent in zip(boxes.labels, boxes.parents, strict=True) if parent == "0"]
    assert (on_top, sum(boxes.values)) == (["solve", "MPI_Barrier", "main"], 22)


def test_flat_profile():
    figure = plots.flat_profile(PROFILE, n=2)
    assert (figure.layout.yaxis.ticktext, figure.data[0].x) == (("solve", "MPI_Barrier"), (12, 8))
    assert figure.layout.title.subtitle.text == "2 of 3 functions"


def test_ranks():
    assert {bars.name: bars.y for bars in plots.time_by_rank(PROFILE).data} == {
        "computation": (9, 5),
        "MPI": (2, 6),
    }
    assert plots.ranks_by_functions(PROFILE).data[0].z.tolist() == [[8, 4], [2, 6], [1, 1]]
    assert plots.ranks_by_functions(PROFILE, scope="inclusive").data[0].z[0].tolist() == [10, 10]


def test_one_slow_rank_in_thousands_stays_visible():
    profile = profile_of({"work": [9 if rank == 1234 else 1 for rank in range(4096)]})
    figure = plots.time_by_rank(profile)
    assert (len(figure.data[0].x), figure.data[0].x[np.argmax(figure.data[0].y)]) == (256, "1234")
    assert "16 ranks" in figure.layout.title.subtitle.text
    cells = plots.ranks_by_functions(profile).data[0]
    assert (cells.x[cells.z.argmax()], cells.z.max()) == ("1232-1247", 9)


def test_timeline_and_time_profile():
    drawn = by_name(plots.timeline(late_sender()))
    assert [*drawn["solve"].base, *drawn["solve"].x, *drawn["solve"].y] == pytest.approx([0.06, 0.04, 1])
    assert drawn["waits"].x[:2] == pytest.approx([0, 0.06])
    assert drawn["messages"].y[:2].tolist() == [0, 1]
    assert by_name(plots.time_profile(late_sender()))["prepare"].y == pytest.approx([0.5] * 60 + [0] * 40)


def test_a_long_timeline_is_thinned_and_says_so():
    builder = TraceBuilder(1)
    for step in range(30_000):
        builder[0].call(f"f{step % 15}", 100)
    figure = plots.timeline(builder.build())
    assert sum(len(bars.x) for bars in figure.data) <= 20_000
    assert sum(bars.x.sum() for bars in figure.data) == pytest.approx(0.003)
    assert "sampled" in figure.layout.title.subtitle.text


def test_messages():
    np.testing.assert_equal(plots.comm_matrix(late_sender()).data[0].z, [[np.nan, 3000], [np.nan, np.nan]])
    sizes = plots.message_sizes(late_sender())
    assert (sizes.layout.xaxis.ticktext, sizes.data[0].y) == (("2 KiB", "4 KiB"), (1,))


def test_scaling_curves():
    figure = plots.scaling_curves(study(lambda ranks: {"main;work": 64 / ranks, "main;gather": ranks / 4}))
    assert by_name(figure)["gather in main"].y == pytest.approx([0.5, 1, 2, 4, 8])
    model = next(line for line in figure.data if line.legendgroup == "1" and line.mode == "lines")
    assert model.y == pytest.approx(model.x / 4, rel=0.01)


def test_roofline(tmp_path):
    drawn = by_name(plots.roofline(kernels(tmp_path)))
    assert [*drawn["axpy"].x, *drawn["axpy"].y] == pytest.approx([0.25, 2e11])
    assert "DRAM's peak, 1 TB/s" in drawn


@pytest.mark.parametrize("name", plots.__all__)
def test_data_that_does_not_support_a_plot_is_refused(name):
    options = {"metric": "absent"} if name in ("flat_profile", "time_by_rank") else {}
    with pytest.raises(pf.UsageError):
        getattr(plots, name)(profile_of({"main": 0}), **options)


def test_colours_are_those_of_the_page(open_page):
    profile = profile_of({f"{kind}{at}": [at + 1, 1] for kind in ("f", "MPI_Op") for at in range(7)})
    page, names = open_page(profile), profile.tree.frames["name"].to_list()
    colours = [*map(Palette(profile), names), *ACTIVITY_COLOURS.values()]
    expected = page.evaluate("names => names.map(functionColour)", names)
    expected += page.evaluate("['computation', 'MPI', 'idle', 'start-up'].map(themeColour)")
    parse = "all => all.map(color => Object.assign(new Option().style, { color }).color)"
    assert page.evaluate(parse, colours) == page.evaluate(parse, expected)


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "normal": np.eye(3),
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
}
TO_RELATIVE_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])


def in_lab(colour, vision):
    rgb = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
    seen = np.clip(np.dot(VISIONS[vision], ((rgb + 0.055) / 1.055) ** 2.4), 0, 1)
    x, y, z = np.cbrt(TO_RELATIVE_XYZ @ seen)
    return 116 * y, 500 * (x - y), 200 * (y - z)


@pytest.mark.parametrize("vision", VISIONS)
def test_clear_colours_differ_for_colour_blind_readers(vision):
    names = [*(f"f{at}" for at in range(5)), *(f"MPI_Op{at}" for at in range(3))]
    palette = Palette(profile_of(dict.fromkeys(names, 1)))
    for colours in (map(palette, names), ACTIVITY_COLOURS.values()):
        for one, other in combinations(colours, 2):
            # About 2 can just be noticed, side by side.
            assert math.dist(in_lab(one, vision), in_lab(other, vision)) > 12, (one, other)


def test_every_plot_draws_and_names_stay_text(open_file, tmp_path, monkeypatch):
    # The short form of a name drops what looks like template arguments, and with them the markup.
    monkeypatch.setattr("perfloom.names.short.short_name", str)
    inputs = {
        "scaling_curves": study(lambda ranks: {"work": 64 / ranks, MARKUP: ranks}),
        "roofline": kernels(tmp_path, MARKUP),
    }
    cells = [
        getattr(plots, name)(inputs.get(name, late_sender(MARKUP))).to_html(
            full_html=False, include_plotlyjs=at == 0, div_id=name
        )
        for at, name in enumerate(plots.__all__)
    ]
    (tmp_path / "plots.html").write_text(
        "<!doctype html><meta charset=utf-8>" + "".join(cells), encoding="utf-8"
    )
    page = open_file(tmp_path / "plots.html")
    for name in plots.__all__:
        page.wait_for_selector(f"#{name} :is(.point, .slice, .hm image)", state="attached")
        if name not in ("comm_matrix", "message_sizes", "time_by_rank"):
            assert MARKUP in page.locator(f"#{name} text").all_text_contents(), name
    curve = [bars.name for bars in plots.time_profile(late_sender(MARKUP)).data].index(text(MARKUP))
    page.evaluate("curveNumber => Plotly.Fx.hover('time_profile', [{ curveNumber, pointNumber: 0 }])", curve)
    assert page.text_content("#time_profile .hovertext") == f"{MARKUP}50.0%"
