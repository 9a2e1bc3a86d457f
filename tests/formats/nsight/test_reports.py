import pytest

import perfloom as pf
from perfloom.errors import InputError
from tests.support import DATA
from tests.support.damage import refusals
from tests.support.gpu import attributes_of, kinds_of, spans_of
from tests.support.nsight import API, GPU, LAUNCHES, PROJECTIONS, RANGES

ALL = [
    ("thread 40", "step", 500, 9000, None),
    ("thread 40 calls", "cudaLaunchKernel", 1000, 2500, None),
    ("GPU 1 stream 7", "axpy(int, float *)", 3000, 4500, None),
    ("GPU 1 stream 7", "[CUDA memcpy Device-to-Host]", 5000, 7000, None),
]


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "report.csv").write_text(text, encoding)
        return pf.read_trace(tmp_path / "report.csv")

    return read_text


def test_the_gpu_report(read):
    trace = read(GPU)
    assert (trace.format, spans_of(trace)) == ("nsight-csv", ALL[2:])
    assert list(kinds_of(trace).values()) == ["kernel", "copy"]
    assert attributes_of(trace, ALL[2][1]) == {
        "correlation": 5,
        "registers per thread": 16,
        "grid": "[64,1,1]",
        "block": "[128,1,1]",
    }
    assert attributes_of(trace, ALL[3][1])["bytes"] == 8


def test_the_reports_of_one_run_make_one_trace(tmp_path):
    reports = {
        "cuda_gpu": GPU,
        "cuda_api": API,
        "nvtx_pushpop": RANGES,
        "cuda_kern_exec": LAUNCHES,
        "nvtx_gpu_proj": PROJECTIONS,
    }
    for name, text in reports.items():
        (tmp_path / f"run_{name}_trace.csv").write_text(text)
    assert spans_of(pf.read(tmp_path)) == ALL
    (tmp_path / "other_cuda_gpu_trace.csv").write_text(GPU)
    with pytest.raises(InputError, match="holds 6 measurements"):
        pf.read(tmp_path)


def test_all_that_nsys_prints(read):
    printed = "".join(f"Processing [a.sqlite] with [report.py]...\n{text}\n" for text in (API, GPU, RANGES))
    assert spans_of(read(f"Generating SQLite file a.sqlite from a.nsys-rep\n{printed}")) == ALL


def test_the_reports_that_join_host_and_gpu_stand_alone(read):
    assert pf.analysis.launch_delays(read(LAUNCHES))["device", "delay_s"].rows() == [(1, 500e-9)]
    assert spans_of(read(PROJECTIONS)) == ALL[:1]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (RANGES.replace("\n", "\r\n"), "utf-16"),
        (RANGES.replace(",", "\t"), "utf-8-sig"),
        (RANGES.replace("9000", '"9,000"') + ",,,,,,\n\n", "utf-8"),
        ("Start (µs);End (µs);Name;PID;TID\n0,5;9,0;step;40;40\n", "latin-1"),
        ("Start(sec),End(sec),Name,PID,TID\n0.0000005,0.000009,step,40,40", "utf-8"),
    ],
)
def test_units_locales_and_encodings(read, text, encoding):
    assert spans_of(read(text, encoding)) == ALL[:1]


def test_a_real_report_has_the_calls_of_its_export():
    report, export = (
        pf.read(DATA / "nsight" / name) for name in ("ring_mpi_event_trace.csv", "ring.sqlite.xz")
    )
    assert report.table("spans").drop("node").equals(export.table("spans").drop("node"))


def test_gpu_work_of_several_processes_cannot_be_told_apart(read):
    trace = read(API + "1000,1500,cudaLaunchKernel,0,5,41,41,20,app\n" + GPU)
    assert "names no process" in trace.warnings[0]
    assert "correlation" not in attributes_of(trace, ALL[2][1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RANGES[: RANGES.index("500")], "no events"),
        (RANGES + "600,70", "line 3: the 'pid' column is empty"),
        (RANGES.replace("9000", "soon"), "line 2: 'soon' is not a number"),
        (RANGES.replace("9000", "1.59E+09"), "line 2: a spreadsheet has rounded"),
        (RANGES.replace("End (ns)", "End (ticks)"), "no known unit"),
        (RANGES + RANGES, "the same report twice"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_damage_is_refused_or_read(tmp_path):
    path = tmp_path / "all.csv"
    path.write_text(GPU + API + RANGES)
    assert refusals(path, path, 40)


def test_the_file_of_pipit(corpus):
    path = corpus / "traces" / "nsight" / "nbody-nvtx-csv" / "trace.csv"
    own = [int(line.split(",")[4]) for line in path.read_text().splitlines()[1:] if ",main," in line]
    assert pf.analysis.flat_profile(pf.read(path)).filter(name="main")["exclusive"].to_list() == [
        own[0] / 1e9
    ]


def test_each_kernel_has_its_own_launch(read):
    trace = read(LAUNCHES + "11000,1000,14000,1500,40,40,1,cudaLaunchKernel,pack\n")
    assert pf.analysis.launch_delays(trace)["delay_s"].to_list() == [500e-9, 2000e-9]


@pytest.mark.parametrize(("cell", "name"), [(':5" pipe', '5" pipe'), ('":a, "b" c"', 'a, "b" c')])
def test_nsys_does_not_escape_quotes(read, cell, name):
    trace = read(RANGES.replace(":step", cell) + "9000,9500,500,:next,40,40,0\n")
    assert trace.table("spans")["name"].to_list() == [name, "next"]


def test_ranges_that_were_started_and_ended_may_overlap(read):
    trace = read(PROJECTIONS + "Generating data,3000,4000,8000,4000,StartEnd,40,40\n")
    assert spans_of(trace) == [ALL[0], ("NVTX ranges", "Generating data", 8000, 12000, None)]


def test_coarse_times_get_a_warning(read):
    trace = read("Start (sec),End (sec),Name,PID,TID\n0.0151,0.0153,step,40,40\n")
    assert "rounded to 100" in trace.warnings[0]


@pytest.mark.parametrize(
    "header", [" Start (ns)  End (ns)   Name  PID  TID", "| Start (ns) | End (ns) | Name | PID | TID |"]
)
def test_the_layouts_for_reading_get_the_flag_for_csv(read, header):
    with pytest.raises(InputError, match="nsys stats -f csv"):
        read(f" ** NVTX Push/Pop Range Trace:\n\n{header}\n")


def test_sizes_with_decimal_commas(read):
    trace = read(GPU.replace(",0.000,4.000,", ',"0,000","4,000",'))
    assert attributes_of(trace, ALL[3][1])["bytes"] == 8


def test_cells_that_say_none_are_empty(read):
    header = "Start (ns),Duration (ns),GrdX,Bytes (MB),SrcMemKd,Strm,Name\n"
    trace = read(header + "10,5,1,None,None,7,None\n")
    assert [span[1:4] for span in spans_of(trace)] == [("None", 10, 15)]
    assert not {"bytes", "source"} & attributes_of(trace, "None").keys()
