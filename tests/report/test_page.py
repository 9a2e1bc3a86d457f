"""The page of a report, in a real browser."""

import polars as pl
import pytest

import perfloom as pf
from tests.report.inputs import MS, kernels, late_sender
from tests.support import EXAMPLES
from tests.support.builders import TraceBuilder, profile_of
from tests.support.kernel_reports import loaded
from tests.support.runs import summed_run

PIXELS = 'canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data'
COLOURS = f"canvas => new Set(new Uint32Array({PIXELS}.buffer)).size"
CHECKSUM = f"canvas => {PIXELS}.reduce((sum, value) => (sum * 31 + value) % 1000003)"
COLOUR_AT = """(canvas, [share, y]) =>
    `rgb(${canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1)
        .data.slice(0, 3).join(", ")})`"""
GO_RIGHT = """(canvas, steps) => {
    while (steps--) canvas.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
}"""


def press(page, selector, *keys):
    page.focus(selector)
    for key in keys:
        page.keyboard.press(key)
    return page.inner_text("#tip")


def names_in(page, view):
    return [text.lstrip("▸▾") for text in page.locator(f".{view} td.name").all_text_contents()]


def test_every_view_of_a_recorded_trace_draws_in_both_themes(open_page):
    page = open_page(pf.read(EXAMPLES / "imbalance/traces/before"))
    assert page.locator(".findings h3").first.inner_text() == "Load imbalance in compute_forces on rank 1"
    for view in ("timeline .scroll", "phases", "flame", "heat", "ranks", "matrix", "sizes"):
        assert page.locator(f".{view} canvas").evaluate(COLOURS) > 10, view
    page.locator(".findings a").first.click()
    assert page.url.endswith("#run-1-heat")
    assert page.inner_text(".heat output").startswith("compute_forces: rank 1 has")

    def look():
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return paper, page.locator(".ranks canvas").evaluate(CHECKSUM)

    light = look()
    page.click(".theme")
    assert all(dark != other for dark, other in zip(look(), light, strict=True))
    page.emulate_media(color_scheme="dark")
    page.click(".theme")
    assert look() == light


def test_a_late_sender_from_the_verdict_to_its_wait(open_page):
    page = open_page(late_sender())
    # The ranks compute for 60 and 40 ms, one after the other.
    assert page.locator(".factors dd:not(.meter)").all_inner_texts() == ["50%", "83%", "60%", "60%", "100%"]
    lanes = page.locator(".lanes")
    lanes.hover(position={"x": 300, "y": 100})
    name, place, wait = page.inner_text("#tip").splitlines()
    assert (name, place[-9:], wait) == ("MPI_Recv", "for 60 ms", "Waits 60 ms in a receive for rank 0")
    pictures = {lanes.evaluate(CHECKSUM)}
    for mark in ("path", "messages", "waits"):
        page.uncheck(f"[name={mark}]")
        pictures.add(lanes.evaluate(CHECKSUM))
    assert len(pictures) == 4

    for keys, shown in (
        ("+", "25 ms to 75 ms."),
        (["ArrowRight"] * 3, "50 ms to 100 ms."),
        ("-", "0 to 100 ms."),
    ):
        press(page, ".lanes", *keys)
        assert page.inner_text(".timeline output").strip() == shown
    page.click("[name=in]")
    box = lanes.bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 1000, box["y"] + 10)
    page.mouse.up()
    assert page.inner_text(".timeline output").strip() == "0 to 50 ms."
    page.click("li:has-text('Late sender') a")
    assert page.url.endswith("#run-1-timeline")
    assert page.inner_text(".timeline output").strip() == "0 to 100 ms."

    assert press(page, ".phases canvas", "ArrowRight") == "0 to 1 ms\n50% prepare\n50% MPI_Recv"
    assert press(page, ".sizes canvas", "ArrowRight") == "From 2 KiB to under 4 KiB\n1 message, 3 kB"
    assert press(page, ".matrix canvas", "ArrowRight").startswith("From rank 0 to rank 1")
    assert page.locator(".thinned:visible").count() == 0


def test_a_function_has_one_colour_everywhere(open_page):
    page = open_page(late_sender())
    colour = page.locator(".flat [data-function=solve] i").evaluate("it => it.style.background")
    for canvas, point in (
        (".lanes", [0.95, 105]),
        (".flame canvas", [0.95, 2]),
        (".phases canvas", [0.9, 99]),
    ):
        assert page.locator(canvas).evaluate(COLOUR_AT, point) == colour, canvas
    assert page.locator(".lanes").evaluate(COLOUR_AT, [0.5, 50]) != colour


def test_the_flame_graph_zooms_searches_and_inverts(open_page):
    costs = {"main;solve;dot": [30, 20], "main;solve;dot;dot": [10, 0], "main;output": [0, 40]}
    page = open_page(profile_of(costs).derive("bytes", pl.col("time") * 1000, unit="B", additive=True))

    def tip_at(x, row):
        page.hover(".flame canvas", position={"x": x, "y": 20 * row + 10})
        return page.inner_text("#tip")

    def status():
        return page.inner_text(".flame output").strip()

    page.fill("[type=search]", "DOT")
    assert status() == "Matches cover 60%."
    page.fill("[type=search]", "")
    page.click(".flame canvas", position={"x": 1000, "y": 30})
    assert (status(), tip_at(10, 1)) == ("Zoomed to output.", "output\nTotal 40 s (40%), self 40 s")
    press(page, ".flame canvas", "ArrowLeft", "ArrowDown")
    assert status() == "Zoomed to dot."
    page.click(".flame button")
    page.select_option("[name=rank]", "rank 1")
    assert (status(), tip_at(10, 1)) == ("", "solve\nTotal 20 s (33%), self 0")
    page.select_option("[name=metric]", "bytes")
    page.check("[name=inverted]")
    assert tip_at(10, 0) == "dot\nSelf 20 kB (33%)"
    assert tip_at(20, 1) == "solve\n20 kB (33%) by way of this caller"
    page.click("li:has-text('is spent in dot') a")
    assert status() == "Zoomed to solve. Matches cover 60%."


def test_a_finding_on_time_in_no_region_has_evidence_too(open_page):
    builder = TraceBuilder(1)
    builder[0].call("read", 10 * MS)
    builder[0].now += 80 * MS
    builder[0].call("write", 10 * MS)
    page = open_page(builder.build())
    page.locator(".findings a").first.click()
    assert page.inner_text(".flame output") == "Matches cover 80%."


def test_the_tables_sort_and_the_tree_unfolds(open_page):
    page = open_page(profile_of({"main": 9, "main;b": 2, "main;b;z": 3, "main;c": 86}))
    assert page.locator(".views a").all_inner_texts() == [
        "Verdict",
        "Flame graph",
        "Call tree",
        "Flat profile",
    ]
    assert names_in(page, "flat") == ["c", "main", "z", "b"]
    page.click(".flat th:has-text('Total') button")
    assert names_in(page, "flat") == ["main", "c", "b", "z"]
    press(page, ".flat th.name button", "Enter", "Enter")
    assert names_in(page, "flat") == ["z", "main", "c", "b"]
    assert names_in(page, "tree") == ["main", "c", "b"]
    page.click("[aria-label='Callees of b']")
    page.click(".tree th.name button")
    assert names_in(page, "tree") == ["main", "b", "z", "c"]


def test_one_slow_rank_of_4096_is_not_lost(open_page):
    page = open_page(profile_of({"main;solve": [9 if rank == 2001 else 1 for rank in range(4096)]}))
    page.locator(".heat canvas").evaluate(GO_RIGHT, 2001 // 16 + 1)
    assert page.inner_text("#tip") == "solve\nRanks 2000-2015: 1 s to 9 s"
    assert "neighbouring ranks" in page.inner_text(".heat .thinned")
    assert "of 16 neighbours" in page.inner_text(".ranks .thinned")
    assert "more ranks" in page.inner_text(".flame .thinned")


def test_many_ranks_of_a_trace_are_thinned_and_marked(open_page):
    builder = TraceBuilder(300)
    for rank in range(300):
        builder[rank].send((rank + 1) % 300, 10)
    page = open_page(builder.build())
    assert "2 by 2 ranks" in page.inner_text(".matrix .thinned")
    assert "104 of 300 locations" in page.inner_text(".timeline .thinned")


def test_a_sampled_timeline_says_where_it_is_exact(open_page, monkeypatch):
    monkeypatch.setattr("perfloom.diagnose.evidence._TIMELINE_PIECES", 400)
    builder = TraceBuilder(1)
    for _ in range(1000):
        builder[0].call("a", 3 * MS)
        builder[0].call("b", 3 * MS)
    page = open_page(builder.build())
    assert "sampled about every 30 ms" in page.inner_text(".timeline .thinned")
    assert "only samples" in page.inner_text(".timeline output")
    page.click("[name=detail]")
    assert "only samples" not in page.inner_text(".timeline output")
    page.hover(".lanes", position={"x": 300, "y": 10})
    assert page.inner_text("#tip").endswith("for 3 ms")


def test_scaling_curves_show_their_models(open_page):
    page = open_page(*(summed_run({"main;work": 64 / p, "main;MPI_Gather": p}, p) for p in (16, 2, 32, 4, 8)))
    assert page.locator(".runs td:first-child").all_inner_texts() == ["2", "4", "8", "16", "32"]
    page.locator("li:has-text('MPI_Gather does not scale') a").click()
    assert page.url.endswith("#run-1-scaling")
    assert (
        press(page, ".scaling canvas", "ArrowRight", "ArrowRight")
        == "the whole run\n20 s on 4 ranks\n85% efficiency"
    )
    assert page.locator(".scaling .legend span").nth(1).inner_text().endswith(" p")
    assert "strong" in page.inner_text(".scaling .note")


def test_kernels_have_a_table_and_a_roofline(open_page, tmp_path):
    page = open_page(kernels(tmp_path, "axpy", ("init", loaded(10))))
    assert names_in(page, "kernels") == ["axpy", "init"]
    assert press(page, ".roofline canvas", "ArrowRight") == "axpy\n200 GFLOP/s at 0.25 FLOP/B"
    assert "DRAM's peak, 1 TB/s" in page.inner_text(".roofline .legend")
    page.click("li:has-text('axpy is bound by memory') a")
    assert page.inner_text(".roofline output") == "The large dot is axpy."


def test_names_stay_text_on_a_page_of_several_runs(open_page):
    name = '</script><img src=x onerror="console.log(1)"><!--{{7*7}}[red]\x1b[2J'
    page = open_page(late_sender(name), profile_of({"main": 0}))
    assert page.locator("img").count() == 0
    assert name in page.locator(".flat td.name").evaluate_all("cells => cells.map(cell => cell.title)")
    for canvas in (".lanes", "#run-1 .flame canvas", ".heat canvas"):
        page.hover(canvas, position={"x": 400, "y": 30 if "heat" in canvas else 10})
        assert page.text_content("#tip").startswith(name), canvas


@pytest.mark.parametrize(
    ("path", "view"),
    [
        ("traces/chrome/alexnet", "kernels"),
        ("traces/paraver/imagemagick-omp2", "timeline"),
        ("traces/hpctoolkit/pingpong", "timeline"),
        ("profiles/cubex/kripke-p8.cubex", "heat"),
    ],
)
def test_each_finding_of_a_real_file_leads_to_a_view(open_page, corpus, path, view):
    page = open_page(pf.read(corpus / path))
    assert page.locator(f"section.{view}").count() == 1
    follow = "links => links.map(link => (link.click(), document.querySelector(':target')?.tagName))"
    assert set(page.locator(".findings a").evaluate_all(follow)) == {"SECTION"}
