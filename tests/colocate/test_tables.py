import gzip
import math

import pytest

import perfloom as pf
from perfloom import colocate
from perfloom.colocate.tables import JOB_COLUMNS

CLEAN = "job,application,solo_s,ipc,bytes_per_s\nlu.A,lu,1234.5,1.25,2000000\n=cg,cg,7.5,,\n"
SAVED = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "compressed": gzip.compress(CLEAN.encode()),
    "german": b"Messungen;;;;;\n;;;;;\nJob;Application;Solo s;IPC;Bytes per s;\n"
    b"lu.A;lu;1.234,5;1,25;2.000.000;\n;;;;;\n'=cg;cg;7,5;#N/A;;\n",
    "quoted": b'"job","application","solo_s","ipc","bytes_per_s","remark"\n'
    b'"lu.A ","lu","1,234.5","1.25","2E+06","slow, again"\n"=cg","cg","7.5","","",""\n',
}


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", SAVED)
def test_a_spreadsheets_file_reads_like_a_clean_one(file, form):
    jobs = colocate.read_jobs(file(SAVED[form]))
    assert jobs.select("job", "application", "solo_s", "ipc", "bytes_per_s").rows() == [
        ("lu.A", "lu", 1234.5, 1.25, 2e6),
        ("=cg", "cg", 7.5, None, None),
    ]
    assert jobs.equals(colocate.read_jobs(file(CLEAN, "clean.csv")))


def test_one_column_settles_what_anothers_marks_mean(file):
    jobs = colocate.read_jobs(file("job;procs;solo_s;ipc\na;1.024;714,573;1,5\nTotal;1.024;714,573;1,5\n"))
    assert jobs.select("procs", "solo_s").rows() == [(1024, 714.573)]


def test_a_written_table_reads_back_and_holds_no_formula(file, tmp_path):
    jobs = colocate.read_jobs(file(CLEAN))
    colocate.write_table(jobs, tmp_path / "out.csv")
    assert "\n'=cg," in (tmp_path / "out.csv").read_text()
    assert colocate.read_jobs(tmp_path / "out.csv").equals(jobs)


def test_counters_come_from_the_files_that_a_table_names(file):
    file(
        "4000,,cycles,1,100.00,,\n6000,,instructions,1,100.00,,\n2000000000,ns,duration_time,1,100.00,,\n",
        "a.txt",
    )
    jobs = colocate.read_jobs(file("job,counters\na,a.txt\nb,\n"))
    assert jobs.select("ipc", "cycles_per_s").rows() == [(1.5, 2000), (None, None)]


def test_dates_and_remarks_are_no_counters_and_percentages_are(file):
    jobs = colocate.read_jobs(file("job,day,other day,Solo (s),mpi\na,2024-05-01,01.05.2024,3,12.5%\n"))
    assert jobs.drop(JOB_COLUMNS).to_dicts() == [{"mpi": 0.125}] and jobs["solo_s"][0] == 3


def test_times_that_are_not_read_do_not_settle_a_mark(file):
    path = file("job;partner;solo_s;corun_s\na;b;1.250;1,5\n")
    assert colocate.read_pairs(path, timed=False)["solo_s"][0] == 1.25


def test_a_last_job_that_is_called_like_a_total_is_kept(file):
    assert colocate.read_pairs(file("job,partner,corun_s\na,b,1\nSum,a,2\n"))["job"].to_list() == ["a", "Sum"]


def test_pairs_may_be_unmeasured_or_impossible(file):
    path = file("job,partner,corun_s\n007,b,0\nb,007,\n")
    assert colocate.read_pairs(path).rows() == [("007", "b", None, math.inf), ("b", "007", None, None)]


def test_a_queue_takes_what_it_lacks_from_the_jobs(file, tmp_path):
    jobs = colocate.read_jobs(file("job,procs,solo_s,command\na,50,10,./a 'two words'\n", "jobs.csv"))
    first, second, other = colocate.read_queue(
        file("job,solo_s,script\na,,\na,20,run.sh\nb,,\n"), jobs, cores_per_node=20
    )
    assert (first.id, first.solo_s, first.nodes, first.command) == ("a", 10, 3, ("./a", "two words"))
    assert (second.id, second.solo_s, second.command, second.script) == (
        "a#2",
        20,
        (),
        str(tmp_path / "run.sh"),
    )
    assert other == colocate.QueuedJob(id="b", job="b")


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        ("read_jobs", "name,solo_s\na,1\n", "no line has the column names job"),
        ("read_jobs", "job,solo_s\na,1\na,2\n", "line 3: this job is listed before"),
        ("read_jobs", "job,solo_s\na,0\n", "line 2: solo_s must be finite and above 0"),
        ("read_jobs", "job,ipc\na,1\nb,2\nc,l.5\n", "column ipc, line 4: 'l.5' is not a number"),
        ("read_jobs", "job;solo_s\na;1,234\n", "may have a decimal mark or a thousands separator"),
        pytest.param("read_jobs", "job,counters\na," + "x" * 300, "name too long", id="long path"),
        ("read_pairs", "job,partner,corun_s\na,,1\n", "line 2: partner is blank"),
        ("read_pairs", "job,partner,corun_s\na,b,1,5\n", "line 2: 4 cells under 3 columns"),
        ("read_queue", "job,command\na,./a > log\n", "line 2: the command has >, which needs a shell"),
        ("read_queue", "job,id\na,x\nb,x\n", "line 3: this id is used before"),
        ("read_queue", "job,nodes\na,1.5\n", "nodes must be a whole number"),
        ("read_queue", "job\n", "has no jobs"),
    ],
)
def test_a_faulty_table_is_refused_with_the_line(file, read, text, cause):
    with pytest.raises(pf.InputError, match=cause):
        getattr(colocate, read)(file(text))
