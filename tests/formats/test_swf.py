import pytest

import perfloom as pf
from perfloom.formats import swf
from perfloom.formats.source import Source
from tests.support.contention import swf_line


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        (tmp_path / "log").write_text("\r\n".join(lines), encoding="utf-16")
        assert swf.sniff(Source(tmp_path / "log"))
        return swf.read_workload(Source(tmp_path / "log"))

    return read


def test_a_preempted_job_counts_once(read):
    with_summary = [swf_line(1, 0, 30), swf_line(1, 0, 10, status=2), swf_line(1, -1, 20, status=3)]
    pieces_alone = [swf_line(2, 5, 7, status=2), swf_line(2, -1, 8, status=4)]
    log = read(*with_summary, *pieces_alone, swf_line(3, 6, -1, status=5))
    assert log.jobs.select("number", "submit_s", "run_s").rows() == [(1, 0, 30), (2, 5, 15)]
    assert log.skipped == 1


def test_a_converters_output_comes_before_the_header(read):
    log = read("converting 1 job", "; Version: 2.2", "; MaxProcs: 96 (64 32)", "", swf_line(1, 0, "2,5"))
    assert (log.procs, log.nodes, log.jobs["run_s"].to_list()) == (96, None, [2.5])


@pytest.mark.parametrize(
    ("line", "cause"),
    [(swf_line(1, 0, 5) + " 7", "line 2: 19 fields"), (swf_line(1, 0, "x"), "line 2: 'x' is not a number")],
)
def test_a_faulty_record_is_refused_with_its_line(read, line, cause):
    with pytest.raises(pf.InputError, match=cause):
        read("; MaxNodes: " + "9" * 5000, line)
