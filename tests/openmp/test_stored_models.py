"""A stored model means what it did only while its version's terms, inputs and hashes stay as they were.

`version1.csv` has each term's amount and the predictions of `version1-full.model.xz` from when that was
written. If these tests fail, raise the format's version and keep reading version 1; do not renew the files.
"""

import lzma
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import perfloom as pf
from perfloom import openmp
from perfloom.openmp.calibration import Calibration
from perfloom.openmp.cost.terms import TERMS, amounts
from perfloom.openmp.recall import Recall
from perfloom.openmp.workflow import read_measured
from tests.support import DATA, need_module

SOURCES = DATA / "openmp"
TABLE = SOURCES / "version1.csv"


@pytest.fixture
def model(tmp_path):
    """It has a network, whose weights were rounded to keep it small, recalled sizes and a calibration."""
    need_module("safetensors")
    (tmp_path / "kept").write_bytes(lzma.decompress((SOURCES / "version1-full.model.xz").read_bytes()))
    return openmp.load_model(tmp_path / "kept")


def test_the_terms_are_those_of_version_1(model):
    kept = pl.read_csv(TABLE).select(pl.col("^[cg]pu_.*$"))
    assert kept.columns == list(TERMS) and kept.to_numpy().any(axis=0).all()
    cases = model.machine.launched(read_measured(TABLE, SOURCES, None).cases)
    assert amounts(cases) == pytest.approx(kept.to_numpy(), rel=1e-5)


def test_a_full_model_of_version_1_predicts_what_it_did(model):
    need_module("torch")
    columns = ("predicted_us", "low_us", "high_us")
    found = openmp.predict(TABLE, SOURCES, model).rows.select(columns).to_numpy()
    assert found == pytest.approx(pl.read_csv(TABLE).select(columns).to_numpy(), rel=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda it: {"machine": replace(it.machine, cpu_threads=0)},
        lambda it: {"machine": replace(it.machine, prices_us=dict.fromkeys(TERMS, -1.0))},
        lambda it: {"recall": Recall(it.recall.keys[1:], it.recall.shifts)},
        lambda it: {"recall": Recall(it.recall.keys, it.recall.shifts * np.nan)},
        lambda it: {"calibration": Calibration(it.calibration.points.T, it.calibration.residuals)},
    ],
)
def test_parts_that_do_not_fit_are_refused(model, tmp_path, change):
    openmp.save_model(replace(model, **change(model)), tmp_path / "m")
    with pytest.raises(pf.InputError, match="is damaged"):
        openmp.load_model(tmp_path / "m")


def test_a_network_of_other_layers_is_refused(model):
    need_module("torch")
    with pytest.raises(pf.UsageError, match="other layers"):
        openmp.predict(TABLE, SOURCES, replace(model, network={**model.network, "mean": np.zeros(2)}))
