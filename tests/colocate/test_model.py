import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import perfloom as pf
from perfloom import colocate
from tests.support import DATA, need_module
from tests.support.contention import JOBS, jobs_table, pairs_table, slowdown


def without_g(job, partner):
    return "g" not in (job[0], partner[0])


def error(model, jobs=None):
    """The mean error for the pairs of application g, and what they were predicted from."""
    asked = pairs_table(lambda *pair: not without_g(*pair))
    found = colocate.predict(jobs, asked.drop("corun_s"), model).rows
    return (found["predicted_s"] / asked["corun_s"] - 1).abs().mean(), set(found["basis"])


@pytest.fixture(scope="module")
def counted():
    return colocate.train(jobs_table().filter(pl.col("application") != "g"), pairs_table(without_g))


@pytest.fixture(scope="module")
def uncounted():
    return colocate.train(None, pairs_table(without_g))


def test_counters_alone_predict_an_application_that_never_shared(counted):
    informed, guessed = error(counted, jobs_table()), error(counted)
    assert (informed[1], guessed[1]) == ({"counters"}, {"nothing"})
    assert informed[0] < 0.02 < 0.08 < guessed[0]


def test_a_few_chosen_partners_do_without_counters(uncounted):
    chosen = colocate.informative_partners(uncounted, "g.1", 2)
    # It takes a light and a heavier partner to show how a job reacts.
    assert abs(JOBS[chosen[0]] - JOBS[chosen[1]]) > 0.4
    pairs = pairs_table(lambda *pair: without_g(*pair) or ("g.1" in pair and bool(set(pair) & set(chosen))))
    model = colocate.train(jobs_table(counters=False), pairs)
    mean, bases = error(model)
    assert mean < 0.03 and bases == {"measured", "pairs", "application"}
    assert not set(colocate.informative_partners(model, "g.1")) & set(chosen)


def test_an_interval_is_wide_where_little_is_known(counted):
    asked = pl.DataFrame({"job": ["h.1", "g.1", "new"], "partner": "h.2", "solo_s": 1.0})
    rows = colocate.predict(jobs_table(), asked, counted).rows
    assert (rows["high_s"] / rows["low_s"]).is_sorted()
    assert rows["low_s"][1] < slowdown("g.1", "h.2") < rows["high_s"][1]
    assert colocate.predict(jobs_table(), asked[1], counted).rows.equals(rows[1])


def test_speed_ups_repeats_and_impossible_pairs():
    rows = [("a", "b", 7.0), ("a", "b", 8.0), ("a", "b", 30.0), ("b", "a", 9.0), ("a", "c", np.inf)]
    pairs = pl.DataFrame(rows, ["job", "partner", "corun_s"], orient="row").with_columns(solo_s=10.0)
    model = colocate.train(None, pairs)
    ratio = model.slowdowns(["a", "b", "unheard of"]).ratio
    assert (ratio[0, 1], ratio[1, 0], model.spread) == (0.8, 0.9, True)
    assert np.isnan(ratio[2]).all() and np.isnan(ratio[:, 2]).all()
    assert colocate.predict(None, pairs[-1], model).rows["predicted_s"][0] == np.inf


def test_a_saved_model_predicts_the_same_and_damage_is_noticed(counted, tmp_path):
    colocate.save_model(counted, path := tmp_path / "model")
    before, after = (it.slowdowns(list(JOBS), jobs_table()) for it in (counted, colocate.load_model(path)))
    assert np.array_equal(before.ratio, after.ratio) and np.array_equal(before.high, after.high)
    stored = json.loads(path.read_text())
    for change, cause in [
        ({"version": 2, "jobs": "of another shape"}, "version 2, .* upgrade perfloom"),
        ({"centre": 1e300}, "damaged"),
        ({"measured": stored["measured"] * 2}, "damaged"),
        ({"scales": stored["scales"][:1] * 2}, "damaged"),
        ({"checksum": 1}, "damaged"),
        ({"fitted": []}, "damaged"),
    ]:
        path.write_text(json.dumps(stored | change))
        with pytest.raises(pf.InputError, match=cause):
            colocate.load_model(path)


def test_files_of_version_1_stay_readable():
    model = colocate.load_model(DATA / "colocation" / "v1.model.xz")
    ratio = model.slowdowns(["a.1", "h.1"]).ratio
    assert ratio[1, 0] == pytest.approx(slowdown("h.1", "a.1"))
    assert ratio[0, 1] == pytest.approx(1.433501)  # as predicted when the file was written
    plan = colocate.load_plan(DATA / "colocation" / "v1.plan.json")
    assert {job.id: job.partners for job in plan.jobs} == {"a.1": ("h.1",), "h.1": ("a.1",), "new": ()}


def test_a_model_of_version_1_reads_counters_as_it_did():
    jobs = pl.DataFrame(
        {"job": ["x", "y"], "application": ["x", "a"], "traffic": [5e9, None], "faults": [50.0, None]}
    )
    pairs = pl.DataFrame({"job": ["x", "y", "a.1"], "partner": "h.1", "solo_s": 100.0})
    found = colocate.predict(jobs, pairs, DATA / "colocation" / "v1-counters.model.xz").rows
    # As predicted when the file was written. Intervals of new jobs are drawn at random.
    assert found["predicted_s"].to_list() == pytest.approx([125.965052, 105.752905, 108.283999])
    assert found["high_s"][2] == pytest.approx(110.880960)


def test_a_model_whose_slowdowns_overflow_is_refused(counted):
    with pytest.raises(pf.UsageError, match="predicts no finite slowdown"):
        replace(counted, unit=1e5).slowdowns(list(JOBS))


def test_a_plan_of_version_1_keeps_every_field(tmp_path):
    kept = DATA / "colocation" / "v1.plan.json"
    colocate.save_plan(colocate.load_plan(kept), tmp_path / "plan")
    assert json.loads((tmp_path / "plan").read_text()) == json.loads(kept.read_text())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "is a plan of version 2"),
        ('"procs": null', '"procs": 0', "a.1 cannot have procs 0"),
        ('"submit_s": 0.0', '"submit_s": 1e308', "a.1 cannot have submit_s"),
        ('"script": null', r'"script": "\u0000"', "NUL"),
    ],
)
def test_a_plan_that_is_newer_or_impossible_is_refused(tmp_path, old, new, cause):
    (tmp_path / "plan").write_text((DATA / "colocation" / "v1.plan.json").read_text().replace(old, new))
    with pytest.raises(pf.InputError, match=cause):
        colocate.load_plan(tmp_path / "plan")


def test_evaluation_sees_nothing_of_the_application_that_it_leaves_out():
    need_module("sklearn")
    pairs = pairs_table(lambda *pair: all(name[0] in "adh" for name in pair))
    # No counter tells of this, so only a leak could predict it.
    odd = pairs.with_columns(pl.col("corun_s") * (1 + pl.col("job").str.starts_with("d")))
    found = colocate.evaluate(jobs_table(), odd, partners=2)
    errors = dict(found.applications.filter(application="d").select("method", "mape").iter_rows())
    assert min(errors["counters"], errors["forest"], errors["mean"]) > 0.3 > errors["partners"]
    assert found.methods["pairs"].to_list() == [36, 36, 36, 36 - 6 * 2]


def test_real_co_runs_of_an_application_left_out(corpus):
    jobs, pairs = corpus / "colocation/aris/jobs.csv", corpus / "colocation/aris/pairs.csv"
    measured = colocate.read_pairs(pairs).filter(job="lu.D.128")
    names = measured["partner"].to_list()
    found = colocate.held_out_slowdowns(jobs, pairs, ["lu.D.128"])
    own = measured.row(names.index("lu.D.128"), named=True)
    assert found.ratio[0, 0] == pytest.approx(own["corun_s"] / own["solo_s"], rel=0.1)
    assert found.ratio[0, 0] != pytest.approx(own["corun_s"] / own["solo_s"], rel=1e-6)
