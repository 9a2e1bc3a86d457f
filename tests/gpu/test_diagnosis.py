"""Reports and timelines together, through the commands."""

import pytest

import perfloom as pf
from perfloom import gpu
from tests.support import DATA
from tests.support.gpu import Kineto
from tests.support.kernel_reports import details_csv, loaded, raw_csv, wasting

STRIDED = loaded(l1=80, **wasting(0.5))  # half of which can be saved
LAMBDA = (
    "void Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<heat::step(int)::{}, "
    "Kokkos::RangePolicy<Kokkos::Cuda>, Kokkos::Cuda>>({})"
)
IN_REPORT = LAMBDA.format("[lambda(int) (instance 2)]", "T1").replace("Kokkos::", "").replace("Impl::", "")
IN_TIMELINE = LAMBDA.format("{lambda(int)#2}", "Driver")


def report(path, *launches):
    path.write_text(raw_csv(launches))
    return path


@pytest.fixture
def timeline(tmp_path):
    """The lambda is a fifth of the run, and another kernel the rest."""
    file = Kineto()
    file.add("user_annotation", "main loop", 0, 1000)
    file.add("user_annotation", "diffuse", 0, 4)
    for at in (0, 1):
        file.gpu(IN_TIMELINE, 100 * at, 100 * at + 100, launch=(at + 1, at + 2))
    for at in range(4):
        file.gpu(f"other{at}", 200 + 200 * at, 400 + 200 * at, launch=(5 + at, 6 + at))
    file.host("cudaDeviceSynchronize", 10, 1000)
    return file.write(tmp_path / "trace.json")


def test_gains_are_weighted_by_the_kernels_share(tmp_path, cli):
    path = report(
        tmp_path / "raw.csv", ("a(int)", STRIDED), ("b", loaded(2000, dram=90)), ("a(int)", STRIDED)
    )
    result = cli("gpu", "diagnose", path, "--json").json
    assert [
        [it[key] for key in ("name", "short_name", "launches", "total_s", "bound")]
        for it in result["kernels"]
    ] == [
        ["a(int)", "a", 2, 0.002, "memory"],
        ["b", "b", 1, 0.002, "memory"],
    ]
    first = result["findings"][0]
    assert (first["gain"], first["figures"]["kernel_gain"], first["call_path"]) == (0.25, 0.5, ["a(int)"])


@pytest.mark.parametrize("command", [["gpu", "diagnose"], ["report"]])
def test_a_timeline_gives_the_true_share_and_the_label(tmp_path, cli, timeline, command):
    path = report(tmp_path / "raw.csv", (IN_REPORT, STRIDED))
    first, *others = cli(*command, path, timeline, "--json").json["findings"]
    assert (first["rule"], first["gain"]) == ("uncoalesced-access", pytest.approx(0.1))
    assert first["title"].startswith("heat::step: parallel_for lambda #2 [diffuse] ")
    assert [(it["rule"], it["where"]) for it in others] == [
        ("gpu-hot-kernel", f"other{at}") for at in range(3)
    ]


def test_a_kernel_that_the_timeline_lacks_has_no_gain(tmp_path, timeline):
    result = gpu.diagnose(
        [report(tmp_path / "raw.csv", (IN_REPORT.replace("instance 2", "instance 3"), STRIDED)), timeline]
    )
    last = result.findings[-1]
    assert (last.rule, last.gain, last.figures["kernel_gain"]) == ("uncoalesced-access", None, 0.5)
    assert "lacks 1 profiled kernel" in result.warnings[0]


@pytest.mark.parametrize(
    ("name", "gain"), [("tile", 0.5), ("void tile<(int)32>(T1)", 0.5), ("void tile<16>(float*)", None)]
)
def test_only_the_same_instance_of_a_template_is_joined(tmp_path, name, gain):
    file = Kineto()
    file.gpu("void ns::tile<32>(float*)", 0, 100)
    result = gpu.diagnose(
        [report(tmp_path / "raw.csv", (name, STRIDED)), file.write(tmp_path / "trace.json")]
    )
    assert [it.gain for it in result.findings if it.rule == "uncoalesced-access"] == [gain]


def test_a_gain_is_at_most_the_hosts_wait(tmp_path):
    file = Kineto()
    file.gpu("solve", 0, 1000, launch=(0, 0))
    file.host("cudaDeviceSynchronize", 900, 1000)
    result = gpu.diagnose(
        [report(tmp_path / "raw.csv", ("solve", STRIDED)), file.write(tmp_path / "trace.json")]
    )
    assert [it.gain for it in result.findings] == [pytest.approx(0.1)]


def test_a_cause_in_many_small_kernels_is_summed(tmp_path, cli):
    small = [(f"k{at}", STRIDED) for at in range(80)]
    path = report(tmp_path / "raw.csv", *small, ("large", STRIDED | {"gpu__time_duration.sum": 20_000}))
    summed, large, *others = gpu.diagnose(path).findings
    assert (summed.gain, len(summed.figures["kernels"]), large.gain, len(others)) == (
        pytest.approx(0.4),
        80,
        pytest.approx(0.1),
        80,
    )
    assert "and 62 more" in cli("gpu", "diagnose", path).out


def test_ranks_add_up_and_passes_do_not(tmp_path):
    ranks = [report(tmp_path / f"rank{at}.csv", ("solve", loaded(l1=80))) for at in range(2)]
    counters = report(tmp_path / "pass.csv", ("solve", wasting(0.5)))
    result = gpu.diagnose([*ranks, counters, ranks[0]])
    assert (result.kernels["launches"][0], result.run_time_s, result.warnings) == (2, 0.002, ())
    assert (result.findings[0].rule, result.findings[0].gain) == ("uncoalesced-access", 0.5)


def test_equal_short_names_are_told_apart(tmp_path):
    names = ["void f<float>(int)", "void f<double>(int)", "g(int)", "g(long)"]
    result = gpu.diagnose(report(tmp_path / "raw.csv", *((name, loaded()) for name in names)))
    assert result.kernels["short_name"].to_list() == ["f<float>", "f<double>", "g (1)", "g (2)"]


def test_missing_metrics_come_with_a_command(tmp_path, cli, timeline):
    (tmp_path / "times.csv").write_text(details_csv([(IN_REPORT, [("Duration", "us", "9.00")])]))
    wanted = (
        "ncu --set full --kernel-name-base demangled --kernel-name regex:cuda_parallel_launch_local_memory"
    )
    for command in (["gpu", "diagnose"], ["report"]):
        assert wanted in cli(*command, tmp_path / "times.csv").out
    (tmp_path / "amd.csv").write_text("Name,Calls,TotalDurationNs\nsolve,2,500\n")
    assert gpu.diagnose(tmp_path / "amd.csv").missing.command.startswith("rocprof-compute profile")


def test_other_commands_take_a_report(tmp_path, cli):
    before = report(tmp_path / "before.csv", ("solve", loaded(300)), ("solve", loaded(100)))
    after = report(tmp_path / "after.csv", ("solve", loaded(100)))
    info, top = cli("info", before, "--json").json, cli("top", before, "--json").json
    assert (info["kind"], info["launches"], top["unit"], top["total"]) == (
        "kernels",
        2,
        "s",
        pytest.approx(4e-4),
    )
    (row,) = cli("diff", before, after, "--json").json["rows"]
    assert (row["a"], row["a_value"], row["b_value"]) == (["solve"], pytest.approx(4e-4), pytest.approx(1e-4))
    assert len(cli("report", before, after, "--json").json["runs"]) == 2
    pf.write(pf.read(before), tmp_path / "saved.perfloom")
    assert pf.read(tmp_path / "saved.perfloom").total("time") == pytest.approx(4e-4)


def test_names_stay_text(tmp_path, cli):
    path = report(tmp_path / "raw.csv", ("<b>$(date)\x1b[2J'; true", loaded()))
    assert (
        "\x1b" not in cli("gpu", "diagnose", path).out + cli("report", path, "-o", tmp_path / "page.html").out
    )
    assert "<b>$(" not in (tmp_path / "page.html").read_text()
    assert "$" not in gpu.diagnose(path).missing.command


def test_what_has_no_kernels_is_refused(tmp_path, cli, timeline):
    (tmp_path / "stacks").write_text("main;solve 3\n")
    assert "stacks: holds no kernels" in cli("gpu", "diagnose", tmp_path / "stacks").refusal()
    assert "no GPU streams" in cli("gpu", "diagnose", DATA / "chrome" / "linear.json.gz").refusal()
    (tmp_path / "again.json").write_bytes(timeline.read_bytes())
    assert (
        "again.json: is a second timeline"
        in cli("gpu", "diagnose", timeline, tmp_path / "again.json").refusal()
    )


def test_instances_for_different_functions_are_told_apart(tmp_path):
    names = [f"void each<&({function}(float))>(float*)" for function in ("add", "scale")]
    result = gpu.diagnose(report(tmp_path / "raw.csv", *((name, loaded()) for name in names)))
    assert result.kernels["short_name"].to_list() == ["each<&add>", "each<&scale>"]


def test_the_runtimes_own_kernels_get_no_advice(tmp_path):
    path = report(tmp_path / "raw.csv", ("__amd_rocclr_copyBuffer", STRIDED), ("solve", STRIDED))
    assert [finding.call_path for finding in gpu.diagnose(path).findings] == [("solve",)]


def test_a_metric_that_no_rule_can_judge_leaves_a_kernel_hot(tmp_path):
    path = report(tmp_path / "raw.csv", ("solve", {"gpu__time_duration.sum": 900, "dram__bytes.sum": 10**6}))
    assert [finding.rule for finding in gpu.diagnose(path).findings] == ["gpu-hot-kernel"]
