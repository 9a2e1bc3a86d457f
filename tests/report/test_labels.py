"""Every view shows a kernel under its readable name, with its NVTX label."""

import pytest

import perfloom as pf
from perfloom.report import plots
from tests.report.inputs import kernels
from tests.support.gpu import Kineto

KERNEL = (
    "void Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<heat::step(int)::"
    "{lambda(int)#2}, Kokkos::RangePolicy<Kokkos::Cuda>, Kokkos::Cuda>>(Driver)"
)
SHOWN = "heat::step: parallel_for lambda #2 [diffuse]"
RANGE = "thread Domain:Push/Pop_Range:PL_Type:PL_Value:CLR_Type:Color:Msg_Type:Msg"


def write_timeline(folder, time, ranks=2):
    folder.mkdir()
    for rank in range(ranks):
        file = Kineto(rank)
        file.add("user_annotation", "diffuse", 0, 4)
        file.gpu(KERNEL, 5, time * (1 + rank), launch=(1, 2))
        file.host("cudaDeviceSynchronize", 5, time * (1 + rank))
        file.write(folder / f"{rank}.json")
    return folder


@pytest.fixture
def timeline(tmp_path):
    return write_timeline(tmp_path / "before", 1000)


@pytest.fixture
def labelled_report(tmp_path):
    return kernels(tmp_path, KERNEL, **{RANGE: '1 "<default domain>:diffuse:none:none:none:none:none:none"'})


@pytest.mark.parametrize(
    "command",
    [
        *("top", "tree", "report", "report --markdown", "gpu diagnose", "trace gpu"),
        *("trace time-profile", "trace imbalance"),
    ],
)
def test_commands(cli, timeline, command):
    assert SHOWN in cli(*command.split(), timeline).out


@pytest.mark.parametrize("command", ["trace runs", "compare"])
def test_several_runs(cli, timeline, tmp_path, command):
    larger = write_timeline(tmp_path / "larger", 2000, ranks=4)
    assert SHOWN in cli(*command.split(), timeline, larger, "--json").out


def test_scaling_of_kernel_reports(cli, labelled_report):
    assert SHOWN in cli("scaling", *[labelled_report.path] * 2, "--sizes", "1,2", "--mode", "strong").out


def test_a_query(cli, timeline):
    assert SHOWN in cli("query", timeline, 'MATCH ("*")').out


def test_a_difference(cli, timeline, tmp_path, open_file):
    after = write_timeline(tmp_path / "after", 2000)
    assert SHOWN in cli("diff", timeline, after, "-o", tmp_path / "diff.html").out
    page = open_file(tmp_path / "diff.html")
    assert SHOWN in page.inner_text("#functions")
    for side in "ab":
        page.fill(f"#flame-{side} [type=search]", "[diffuse]")
        assert page.inner_text(f"#flame-{side} output") == "Matches cover 50%."


def test_the_page(open_page, timeline):
    page = open_page(pf.read(timeline))
    for place in (".kernels", ".tree", ".flat", ".timeline .legend", ".phases .legend"):
        assert SHOWN in page.inner_text(place), place
    page.fill(".flame [type=search]", "[diffuse]")
    assert page.inner_text(".flame output") == "Matches cover 50%."
    tips = set()
    for row in (0, 1):
        page.hover(".heat canvas", position={"x": 30, "y": 30 + 22 * row})
        tips.add(page.inner_text("#tip"))
    assert f"{SHOWN}\n{KERNEL}" in tips


def test_the_roofline_names_a_kernel_as_the_timeline_does(open_page, timeline, tmp_path):
    report = kernels(tmp_path, KERNEL.replace("Kokkos::", "").replace("Impl::", ""))
    assert SHOWN in open_page(pf.read(timeline), report).inner_text(".roofline .legend")


def test_notebook_displays(timeline):
    trace = pf.read(timeline)
    assert SHOWN in trace._repr_html_()
    assert f"{SHOWN}</td>" in pf.diagnose.run(trace)._repr_html_()


def test_figures(timeline, labelled_report):
    trace, report = pf.read(timeline), labelled_report
    assert SHOWN in plots.flame_graph(trace).data[0].labels
    for figure in (plots.flat_profile(trace), plots.flat_profile(report), plots.ranks_by_functions(trace)):
        assert SHOWN in figure.layout.yaxis.ticktext
    for figure in (plots.timeline(trace), plots.time_profile(trace), plots.roofline(report)):
        assert SHOWN in [each.name for each in figure.data]
