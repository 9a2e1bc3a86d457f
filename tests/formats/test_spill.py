import copy
import gc
import os
import tempfile

import numpy as np
import pytest

from perfloom.errors import InputError
from perfloom.formats.spill import Spill

RECORD = np.dtype([("time", np.int64), ("code", np.int32)])


@pytest.mark.parametrize("kept_bytes", [10**6, 500])
def test_records_come_back_by_key_in_order(tmp_path, monkeypatch, kept_bytes):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    records = np.zeros(300, RECORD)
    records["time"] = np.arange(300)
    keys = np.random.default_rng(0).choice([0, 3, 70_000], 300)
    spill = Spill(RECORD, kept_bytes)
    for first in range(0, 300, 25):
        spill.add(keys[first : first + 25], records[first : first + 25])
    assert spill.keys() == [0, 3, 70_000]
    for key in (0, 1, 3, 70_000):
        assert spill.read(key).tolist() == records[keys == key].tolist()
    assert not list(tmp_path.iterdir())


def test_a_copy_reads_a_named_file_that_goes_with_the_original(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    spill = Spill(np.int64)
    spill.add(np.arange(6) % 2, np.arange(6))
    shipped = copy.deepcopy(spill)
    assert shipped.read(1).tolist() == spill.read(1).tolist() == [1, 3, 5]

    (shared,) = tmp_path.iterdir()
    os.truncate(shared, 40)
    with pytest.raises(InputError, match="cut short"):
        shipped.read(1)

    del spill
    gc.collect()
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="set TMPDIR to a folder that all workers see"):
        shipped.read(0)
