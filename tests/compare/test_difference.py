import numpy as np
import pytest
from scipy import stats

import perfloom as pf
from tests.support import EXAMPLES
from tests.support.builders import TraceBuilder, profile_of

OLD = {"main": 1, "main;solve": 20, "main;solve;dot": 50, "main;read": 9, "main;read;dot": 10, "main;log": 10}
NEW = {"main": 1, "main;step": 20, "main;step;dot": 80, "main;read": 9, "main;read;dot": 5, "main;pad": 0.01}


@pytest.fixture
def folded(tmp_path):
    def write(name, costs):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{stack} {cost}\n" for stack, cost in costs.items()))
        return path

    return write


def test_json_lists_every_node_with_the_largest_change_first(cli, folded):
    document = cli("diff", folded("a", OLD), folded("b", NEW), "--json").json
    rows = [
        (row["a"] and ";".join(row["a"]), row["b"] and ";".join(row["b"]), row["status"])
        for row in document["rows"]
    ]
    assert rows[:4] == [
        ("main;solve;dot", "main;step;dot", "slower"),
        ("main;log", None, "vanished"),
        ("main;read;dot", "main;read;dot", "faster"),
        (None, "main;pad", "appeared"),
    ]
    for side, costs in (("a", OLD), ("b", NEW)):
        assert {";".join(row[side]): row[f"{side}_value"] for row in document["rows"] if row[side]} == costs
    functions = {row["b_name"]: row for row in document["functions"]}
    assert functions["dot"]["change"] == 25
    assert (functions["step"]["a_name"], functions["step"]["inclusive_change"]) == ("solve", 30)
    assert 0.75 <= functions["step"]["confidence"] < 1
    assert document["total"]["change"] == pytest.approx(0.1501)
    assert (document["a"]["matched"], document["warnings"]) == (0.9, [])


def test_the_terminal_shows_changes_and_old_names(cli, folded):
    a, b = folded("a", OLD), folded("b", {**NEW, "main;step": 22})
    lines = [" ".join(line.split()) for line in cli("diff", a, b).out.splitlines()]
    assert "slower +25 +42% 60 85 +25 dot" in lines
    assert any("step (was solve, " in line for line in lines)
    assert "dot < step < main" in cli("diff", a, b, "--paths", "-n", 1).out
    assert "No function changed." in cli("diff", a, a).out


def test_the_gate(cli, folded):
    a, b = folded("a", OLD), folded("b", {**OLD, "main;solve": 30})
    assert [cli("diff", a, b, "--fail-above", limit).status for limit in (0, "9.9%", 10, 50)] == [1, 1, 0, 0]
    assert cli("diff", b, a, "--fail-above", 0).status == cli("diff", a, a, "--fail-above", 0).status == 0
    failed = cli("diff", a, b, "--fail-above", 5, "--json")
    assert "grew by 10%, more than the limit of 5%" in failed.err
    assert '"rows"' in failed.out
    for limit in ("nan", "-1", "much"):
        assert "--fail-above" in cli("diff", a, b, "--fail-above", limit).refusal()


def test_folders_of_runs_tell_change_from_noise(cli, folded, tmp_path):
    waits = {"a": [100, 160, 70, 130], "b": [180, 90, 150, 120]}
    work = {"a": [50, 51, 49, 50], "b": [60, 59, 62, 60]}
    for side in "ab":
        for run in range(4):
            folded(f"{side}/{run}.folded", {"main;wait": waits[side][run], "main;work": work[side][run]})
    outcome = cli("diff", tmp_path / "a", tmp_path / "b/*.folded", "--json", "--fail-above", 5)
    rows = {row["a"][-1]: row for row in outcome.json["rows"]}
    assert [rows[name]["status"] for name in ("main", "wait", "work")] == ["same", "noise", "slower"]
    low, high = stats.ttest_ind(work["b"], work["a"], equal_var=False).confidence_interval()
    assert rows["work"]["margin"] == pytest.approx((high - low) / 2)
    assert "may be noise" in outcome.err


@pytest.mark.parametrize("runs_of_b", [1, 3])
def test_sampling_noise_seldom_counts_as_change(runs_of_b):
    chance, rates = np.random.default_rng(0), 2000 / np.arange(1, 201) ** 1.5

    def changed(factor):
        a, b = (
            [
                profile_of({f"main;f{at}": n for at, n in enumerate(chance.poisson(means))})
                for _ in range(runs)
            ]
            for means, runs in ((rates, 4), (np.r_[factor * rates[0], rates[1:]], runs_of_b))
        )
        rows = pf.compare.diff(a, b).functions
        return set(rows.filter(~rows["status"].is_in(["same", "noise"]))["a_name"])

    assert sum(bool(changed(1)) for _ in range(20)) <= 2
    assert all("f0" in changed(2) for _ in range(3))


def test_different_units_are_compared_as_shares():
    tripled = {path: 3 * cost for path, cost in {**OLD, "main;solve": 30, "main;solve;dot": 40}.items()}
    difference = pf.compare.diff(profile_of(OLD), profile_of(tripled, unit="count"))
    assert (difference.as_shares, difference.total) == (True, None)
    assert "units differ" in difference.warnings[0]
    changed = difference.functions.filter(difference.functions["status"] != "same")
    assert dict(changed["b_name", "change"].rows()) == pytest.approx({"solve": 0.1, "dot": -0.1})
    assert "solve grew by 10 points" in difference.regression(0.05)
    assert difference.regression(0.11) is None


def test_unrelated_programs_give_a_warning_with_the_matched_share(cli, folded):
    outcome = cli("diff", folded("a", OLD), folded("b", {"main": 5, "main;lex": 45, "main;parse;emit": 50}))
    assert outcome.status == 0
    assert "only 1.0% of A's cost and 5.0% of B's is matched" in outcome.err


def test_traces_are_folded_and_their_gaps_count_in_the_total():
    def trace(gap):
        builder = TraceBuilder(1)
        for _ in range(2):
            with builder[0].region("exchange"):
                builder[0].now += 100
            builder[0].now += gap
        return builder.build()

    difference = pf.compare.diff(trace(0), trace(200))
    assert difference.rows["b_name", "status"].rows() == [("exchange", "same")]
    assert difference.total.change >= 1
    fixed = pf.compare.diff(EXAMPLES / "imbalance/traces/before", EXAMPLES / "imbalance/traces/after")
    assert fixed.functions["status"][0] == "faster"


def test_bad_input(cli, folded, tmp_path):
    a, b = folded("a", OLD), folded("b", NEW)
    assert "gone" in cli("diff", a, tmp_path / "gone").refusal()
    assert f"{a}: there is no metric 'flops'" in cli("diff", a, b, "-m", "flops").refusal()
    (a.parent / "deep").write_text(f"{';'.join(f'f{depth}' for depth in range(17_000))} 1\n")
    assert "the limit for --json" in cli("diff", a, a.parent / "deep", "--json").refusal()
    assert "is an input" in cli("diff", a, b, "-o", b).refusal()
    assert pf.read(b).total() == pytest.approx(115.01)
    assert pf.compare.diff(profile_of({"main": 0}), profile_of({"main": 1})).regression(9).count("from zero")
    assert "summed over them" in pf.compare.diff(profile_of({"f": 1}), profile_of({"f": [1, 1]})).warnings[0]
