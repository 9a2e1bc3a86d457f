import pytest

from tests.support import DATA
from tests.support.gpu import Kineto


@pytest.fixture
def ranks(tmp_path):
    for rank, end in enumerate((30, 90)):
        file = Kineto(rank)
        file.gpu("void solve<[red]\x1b>(int)", 10, end, launch=(0, 4))
        file.gpu("ncclKernel", end, 100, launch=(5, 6))
        file.write(tmp_path / f"{rank}.json")
    return tmp_path


def test_json(cli, ranks):
    result = cli("trace", "gpu", ranks, "--json", "-n", 1, "--jobs", 1).json
    assert [device["busy_s"] for device in result["devices"]] == pytest.approx([90e-6, 90e-6])
    assert [(kernel["short_name"], kernel["launches"]) for kernel in result["kernels"]] == [
        ("solve", 2),
        ("ncclKernel", 2),
    ]
    assert [row["rank"] for row in result["stragglers"] if row["straggler"]] == [1]


def test_the_view(cli, ranks):
    lines = [" ".join(line.split()) for line in cli("trace", "gpu", ranks).out.splitlines()]
    assert "1 0 100 µs 90% █████████· 80 µs - - 10 µs 0.0%" in lines
    assert "100 µs 0 s 2 6 µs solve" in lines
    assert lines[-1] == "1 0 80 µs 10 µs 30 µs"


def test_a_trace_without_a_gpu(cli):
    assert "no GPU streams; record with" in cli("trace", "gpu", DATA / "chrome" / "linear.json.gz").refusal()
