from dataclasses import replace
from math import log2

import numpy as np
import pytest

import perfloom as pf
from benchmarks.generators.spot import write_spot
from perfloom.analysis import normal_form, scaling_models, speedup
from perfloom.analysis.limits import scaling_limits
from perfloom.diagnose.scaling import scaling_findings
from perfloom.model.locations import location_table
from tests.support.builders import profile_of
from tests.support.runs import column_of, study, summed_run


def strong(ranks):
    return {"main": 0, "main;read": 1, "main;solve": 96 / ranks, "main;solve;MPI_Allreduce": ranks / 16}


def weak(ranks):
    return {"main;solve": 90, "main;MPI_Waitall;poll": 4 * log2(ranks), "main;sort": 1e-3 * ranks**2}


def test_strong_and_weak_speedup():
    runs = study(lambda ranks: {"perfect": 8 / ranks, "serial": 3, "new": ranks - 2}, sizes=(8, 2, 4))
    table = speedup(runs)
    assert table.filter(name="perfect").select("size", "value", "speedup", "efficiency").rows() == [
        (2, 4, 1, 1),
        (4, 2, 2, 1),
        (8, 1, 4, 1),
    ]
    assert table.filter(name="serial", size=8).select("speedup", "efficiency").row(0) == (1, 0.25)
    assert column_of(speedup(runs, mode="weak"), "efficiency", size=8) == {
        "perfect": 4,
        "serial": 1,
        "new": None,
    }


def test_threads_run_side_by_side():
    def run(threads):
        profile = profile_of({"work": [12 / threads] * threads}).with_metadata({"threads": threads})
        return replace(profile, locations=location_table([0] * threads, thread=range(threads)))

    assert speedup(pf.Ensemble(map(run, (1, 4))), by="threads")["speedup"].to_list() == [1, 4]


@pytest.mark.parametrize(
    ("cost", "model", "growth"),
    [
        (lambda p: 3, "3", "constant"),
        (lambda p: 0, "0", "constant"),
        (lambda p: 2 + 96 / p, "2 + 96 * p^(-1)", "levels off"),
        (lambda p: 9 - 4 / p**0.5, "9 - 4 * p^(-1/2)", "levels off"),
        (lambda p: 1 + 0.5 * log2(p), "1 + 0.5 * log2(p)", "log2(p)"),
        (lambda p: 5 + 2 * p * log2(p), "5 + 2 * p * log2(p)", "p log2(p)"),
        (lambda p: 7 + p ** (4 / 3) * log2(p) ** 2, "7 + 1 * p^(4/3) * log2(p)^2", "p^(4/3) log2(p)^2"),
        (lambda p: 1 + 1e-3 * p**3, "1 + 0.001 * p^3", "p^3"),
    ],
)
def test_exact_costs_give_their_model(cost, model, growth):
    models = scaling_models(study(lambda ranks: {"f": cost(ranks)}))
    assert models.rows.select("model", "growth").row(0) == (model, growth)
    assert models.rows["error"][0] < 1e-9
    assert models.predict(4096)["value"][0] == pytest.approx(cost(4096)) == models.predict_total(4096)


def test_the_error_is_that_of_refitting_without_each_size():
    sizes, values = np.array([2.0, 4, 8, 16, 32, 64]), np.array([3.1, 4.8, 9.3, 16.6, 33.4, 64.7])
    fit = normal_form.fit(sizes, values[:, None])
    term = sizes**fit.exponent * np.log2(sizes) ** fit.log_exponent
    misses = [
        np.polyval(np.polyfit(np.delete(term, out), np.delete(values, out), 1), term[out]) - values[out]
        for out in range(len(sizes))
    ]
    assert fit.error[0] == pytest.approx(np.abs(misses).mean() / values[-1])


def test_noise_is_seldom_taken_for_growth_and_growth_is_found_in_noise():
    sizes = 2.0 ** np.arange(2, 8)
    noise = np.random.default_rng(0).normal(1, 0.05, (len(sizes), 1000))
    assert (normal_form.fit(sizes, noise).coefficient != 0).mean() < 0.05
    predicted = normal_form.fit(sizes, noise * (1 + sizes / 10)[:, None]).predict(512)
    assert np.median(np.abs(predicted / 52.2 - 1)) < 0.1


def test_unknown_values_are_left_out_of_a_fit():
    values = np.array([[3, 1], [5, np.nan], [9, np.nan], [17, 1], [np.nan, 1]])
    assert normal_form.fit(2.0 ** np.arange(1, 6), values).predict(100) == pytest.approx(
        [101, np.nan], nan_ok=True
    )


@pytest.mark.parametrize("scope", ["exclusive", "inclusive"])
def test_a_run_that_speeds_up_is_predicted_to_slow_down(scope):
    models = scaling_models(study(strong), scope=scope)
    assert models.predict_total(512) == pytest.approx(sum(strong(512).values()))


def test_erratic_call_paths_count_together():
    runs = study(lambda ranks: {"a": 1 + 8 * (log2(ranks) % 2), "b": 9 - 8 * (log2(ranks) % 2), "c": ranks})
    assert scaling_models(runs).predict_total(100) == pytest.approx(110)
    assert column_of(scaling_limits(runs).rows, "predicted") == {"c": pytest.approx(128)}


def test_the_trial_error_shows_a_surprise_at_the_largest_size():
    runs = study(lambda ranks: {"f": 10 if ranks < 32 else 40})
    assert scaling_limits(runs).trial_error == pytest.approx(-0.75)
    assert scaling_limits(runs[:4]).trial_error is None


def test_one_slow_repeat_does_not_change_the_model():
    runs = [summed_run({"f": 1 + ranks}, ranks) for ranks in (2, 4, 8, 16) * 2] + [summed_run({"f": 99}, 8)]
    assert scaling_models(pf.Ensemble(runs)).rows["model"][0] == "1 + 1 * p"


def test_losses_add_up_to_the_inefficiency():
    limits = scaling_limits(study(strong), at=128)
    assert (limits.mode, limits.rows["name"].to_list()) == ("strong", ["MPI_Allreduce", "read"])
    assert limits.rows["lost"].to_list() == pytest.approx([(2 - 1 / 128) / 6, (1 - 1 / 16) / 6])
    assert limits.rows["lost"].sum() == pytest.approx(1 - limits.sizes["efficiency"][-1])
    assert limits.rows["predicted"].to_list() == pytest.approx([8, 1])


def test_what_is_small_but_grows_fast_comes_first_and_mpi_is_one_call():
    limits = scaling_limits(study(weak), at=1024)
    assert (limits.mode, limits.rows["name"].to_list()) == ("weak", ["sort", "MPI_Waitall"])
    assert limits.rows["lost"][0] < 0.01 < 0.8 < limits.rows["predicted_lost"][0] <= 1


def test_findings():
    collective, serial = scaling_findings(study(strong))
    assert collective.call_path == ("main", "solve", "MPI_Allreduce")
    assert (collective.gain, serial.gain) == pytest.approx(((2 - 1 / 128) / 6, (1 - 1 / 16) / 6))
    assert "125 ms here on 2 ranks and 2 s on 32" in collective.evidence
    assert "predicts 8 s on 128 ranks" in collective.evidence
    assert ("collective" in collective.advice, "serial" in serial.advice) == (True, True)
    assert len(scaling_findings(study(strong, sizes=(2, 32)))) == 2


@pytest.mark.parametrize(
    "runs",
    [
        study(lambda ranks: {"solve": 96 / ranks}),
        study(strong, sizes=(4, 4)),
        study(lambda ranks: {"main": 0.1, f"main;program{ranks}": ranks}),
        study(lambda ranks: {"main": 0}),
        pf.Ensemble([summed_run({"a": 1}, 2), summed_run({"a": 9}, 4, unit=None)]),
    ],
    ids=["perfect", "one size", "other programs", "no cost", "other units"],
)
def test_no_findings(runs):
    assert scaling_findings(runs) == ()


def test_a_loss_is_found_where_the_models_predict_no_time_at_all():
    (finding,) = scaling_findings(study(lambda ranks: {"solve": ranks**-0.25 - 0.5}, sizes=(1, 2, 4, 8)))
    assert finding.figures["predicted"] == 0
    assert finding.gain == pytest.approx(1 - 0.5 / 8 / (8**-0.25 - 0.5))


@pytest.fixture
def folder(tmp_path):
    for ranks in (2, 4, 8, 16, 32):
        write_spot(tmp_path / f"{ranks}.cali", strong(ranks), ranks, {"cluster": "a"})
    return tmp_path


def test_the_command(folder, cli):
    document = cli("scaling", folder, "--at", 64, "-n", 1, "--json").json
    (row,) = document["rows"]
    assert (row["call_path"], row["predicted"]) == (["main", "solve", "MPI_Allreduce"], pytest.approx(4))
    assert [size["value"] for size in document["sizes"]] == [49.125, 25.25, 13.5, 8, 6]
    text = cli("scaling", folder, "--fit-up-to", 16).out
    assert "Strong scaling" in text
    assert "MPI_Allreduce < solve < main" in text
    assert text.count("not fitted") == 1


def test_sizes_can_be_given_and_bad_files_skipped(tmp_path, cli):
    for name, count in (("a", 100), ("b", 70)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "run.folded").write_text(f"main;\x1b[31msolve {count}\n")
    (tmp_path / "b/crashed.folded").touch()
    command = ("scaling", tmp_path / "a", tmp_path / "b", "--sizes", "1,2", "--by", "threads")
    assert "crashed.folded: the file is empty" in cli(*command).refusal()
    outcome = cli(*command, "--skip-bad")
    assert ("crashed.folded" in outcome.err, "29%" in outcome.out, "\x1b" in outcome.out) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--by", "nodes"], "no metadata 'nodes'; they have: 'run', 'path', 'format', 'ranks'"),
        (["--by", "cluster"], "16.cali has cluster = 'a'"),
        (["-m", "Max time/rank"], "needs a metric that adds up"),
        (["--fit-up-to", 8], "4 or more values of 'ranks', and there are 3"),
        (["--at", "nan"], "nan is not a number"),
        (["--sizes", "1,2"], "one number for each path"),
        (["--sizes", "few"], "takes numbers"),
        (["--sizes", "4"], "at least two sizes"),
        (["--mode", "both"], "'strong', 'weak'"),
    ],
)
def test_refusals(folder, options, cause, cli):
    assert cause in cli("scaling", folder, *options).refusal()


def test_lulesh_on_512_ranks_is_predicted_from_216(corpus, cli):
    document = cli(
        "scaling", corpus / "profiles/caliper-json/lulesh-scaling", "--fit-up-to", 216, "--json"
    ).json
    largest = document["sizes"][-1]
    assert (document["mode"], largest["size"], document["rows"][0]["name"]) == ("weak", 512, "MPI_Allreduce")
    assert largest["predicted"] == pytest.approx(largest["value"], rel=0.025)
