import pytest

import perfloom as pf
from tests.support.kernel_reports import details_csv, loaded, raw_csv
from tests.support.rocprof import AGENTS, COUNTERS, STATISTICS, TIMES, TRAFFIC

SOLVE = "solve(double*, int) [clone .kd]"


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def times(data):
    return dict(pf.analysis.top(data).rows.select("name", "exclusive").rows())


@pytest.mark.parametrize("text", [TIMES, STATISTICS])
def test_times_and_launches(tmp_path, text):
    kernels = pf.read(write(tmp_path, results=text))
    assert (times(kernels), kernels.total("launches")) == (pytest.approx({SOLVE: 4e-6, "pack": 5e-7}), 3)


def test_the_passes_in_a_folder_are_one_run(tmp_path):
    kernels = pf.read(write(tmp_path, a=TRAFFIC, b=STATISTICS, c=TIMES))
    assert times(kernels) == pytest.approx({SOLVE: 4e-6, "pack": 5e-7})
    assert kernels.launches.select("blocks", "dram_read_bytes").rows() == [(4, 2560), (4, 2560), (2, None)]


def test_two_runs_in_a_folder_are_not(tmp_path):
    with pytest.raises(pf.InputError, match="holds 2 measurements"):
        pf.read(write(tmp_path, before=TIMES, after=TIMES))


def test_a_row_for_each_counter(tmp_path):
    header = "Dispatch_Id,Agent_Id,Grid_Size,Kernel_Name,Workgroup_Size,Counter_Name,Counter_Value,"
    header += "Start_Timestamp,End_Timestamp\n"
    counters = [("SQ_LDS_BANK_CONFLICT", "3.0e+05"), ("SQ_LDS_IDX_ACTIVE", 400000), ("SQ_WAVES", 4)]
    rows = [
        f'{n},"Agent 2",256,tile,64,{name},{value},1000,11000\n' for n in (1, 2) for name, value in counters
    ]
    agents = "Agent_Type,Cu_Count,Max_Engine_Clk_Fcompute,Name\n"
    agents += "CPU,48,0,host\nGPU,2,900,gfx1036\nGPU,100,2000,gfx942\n"
    kernels = pf.read(write(tmp_path, counter_collection=header + "".join(rows), agent_info=agents))
    assert (
        kernels.launches.select("time", "shared_waste", "shared_load").rows()
        == [pytest.approx((1e-5, 0.75, 0.2))] * 2
    )


def test_rocprof_compute_sums_instances_and_knows_the_device(tmp_path):
    write(
        tmp_path,
        pmc_perf="Dispatch_ID,Kernel_Name,Grid_Size,Workgroup_Size,TCC_EA0_RDREQ[0],TCC_EA0_RDREQ[1],TCC_BUBBLE_sum,"
        "TCC_EA0_WRREQ_sum,TCC_EA0_WRREQ_64B_sum\n0,copy,64,64,600,400,500,1000,1000\n",
        timestamps="Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n0,copy,100,1100\n",
        sysinfo="workload_name,gpu_model,gpu_arch,cu_per_gpu,hbm_bw\nrun,MI300X,gfx942,304,320\n",
    )
    kernels = pf.read(tmp_path)
    assert kernels.launches.select("dram_read_bytes", "dram_write_bytes", "dram_load").row(
        0
    ) == pytest.approx((96000, 64000, 0.5))
    assert kernels.metadata["device"] == "MI300X"


def test_the_device_from_rocminfo(tmp_path):
    agents = [("EPYC", "CPU", 64), ("gfx90a", "GPU", 110)]
    listing = "".join(
        f"\nAgent 1\n  Name:  {a}  \n  Device Type:  {b}\n  Compute Unit:  {c}\n" for a, b, c in agents
    )
    (tmp_path / "results.sysinfo.txt").write_text(listing)
    kernels = pf.read(write(tmp_path, results=TIMES))
    assert kernels.launches.select("processors", "dram_peak").row(0) == (110, 1.6384e12)


def test_rounded_timestamps_give_no_duration(tmp_path, cli):
    write(tmp_path, times="Kernel_Name,Start_Timestamp,End_Timestamp\ncopy,8.1097E+14,8.1098E+14\n")
    result = cli("gpu", "diagnose", tmp_path, "--json").json
    assert (result["kernels"][0]["launches"], result["kernels"][0]["total_s"], result["run_time_s"]) == (
        1,
        None,
        None,
    )
    assert "unknown" in result["warnings"][0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TIMES.partition("\n")[0] + "\n", "holds no kernels"),
        (STATISTICS.partition("\n")[0] + "\nhipMemcpy,3,900,300,100\n", "holds no kernels"),
        (TIMES[:-45], "line 4 is cut short"),
        (TIMES.replace(",100,", ",many,"), "line 4: 'many' is not a number"),
        (TIMES.replace("\n2,", "\n\n2,").replace(",100,", ",1e308,"), "line 5: '1e308' is out of range"),
        (STATISTICS.replace("pack,1,", "pack,,"), "line 3: '' is not a number of calls"),
    ],
    ids=range(6),
)
def test_bad_files(tmp_path, cli, text, cause):
    assert cause in cli("gpu", "diagnose", write(tmp_path, results=text) / "results.csv").refusal()


@pytest.mark.parametrize(
    "text",
    [
        "step 1 of 3\n# kernel name, as rocprof has it\n\n" + TIMES,
        TIMES.replace(TIMES[:45], TIMES[:45].lower()),
        TIMES.replace("\n", "\n\n") + ",,,,,,,\n",
        TIMES.replace("\n2,", "\n" + TIMES.partition("\n")[0] + "\n2,"),
        TIMES.replace(",16,", ",None,"),
        TIMES.replace("1024", '"1,024"'),
    ],
    ids=["titles", "lower case", "blank rows", "header again", "no value", "thousands"],
)
def test_tables_as_people_have_them(tmp_path, text):
    assert times(pf.read(write(tmp_path, results=text))) == pytest.approx({SOLVE: 4e-6, "pack": 5e-7})


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("810970000000000.125", "810970000002000.5"),
        ("1.810970000000001e+16", "1.810970000000201e+16"),
        ('"810,970,000"', '"810,972,000"'),
    ],
)
def test_timestamps_that_are_means_or_grouped(tmp_path, start, end):
    write(tmp_path, pmc_perf=f"Kernel_Name,Start_Timestamp,End_Timestamp\ncopy,{start},{end}\n")
    assert times(pf.read(tmp_path)) == {"copy": pytest.approx(2e-6)}


def test_a_counter_of_two_passes_is_not_doubled(tmp_path):
    counted = [("a", "TCC_HIT[0]", 20), ("a", "TCC_HIT[1]", 10), ("a", "TCC_MISS_sum", 10)]
    rows = "".join(
        f"{run},0,64,copy,64,{name},{n}\n" for run, name, n in [*counted, ("b", "TCC_MISS_sum", 10)]
    )
    assert pf.read(write(tmp_path, pmc_perf=COUNTERS + rows)).launches["l2_hit"].to_list() == [0.75]


def test_rocprofv2_lists_copies_among_its_kernels(tmp_path):
    text = "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n"
    text += 'HIP_OPS_DOMAIN,"CopyHostToDevice",,10,90,1\nHIP_OPS_DOMAIN,"KernelExecution","pack",100,600,2\n'
    assert times(pf.read(write(tmp_path, hcc_ops_trace=text))) == {"pack": pytest.approx(5e-7)}


def test_ranks_in_one_folder_add_up_without_their_ranges(tmp_path):
    for pid in (7, 8):
        files = {
            "kernel_trace": TIMES,
            "kernel_stats": STATISTICS,
            "marker_api_stats": STATISTICS.replace("pack", "time step"),
            "marker_api_trace": '"Domain","Function","Process_Id"\n"MARKER_CORE_API","time step",7\n',
            "agent_info": AGENTS,
        }
        write(tmp_path, **{f"{pid}_{name}": text for name, text in files.items()})
    assert pf.gpu.diagnose(tmp_path).kernels["name", "launches"].rows() == [(SOLVE, 4), ("pack", 2)]


def test_shared_memory_has_the_size_of_the_device(tmp_path):
    write(
        tmp_path, kernel_trace="Kernel_Name,Workgroup_Size,LDS_Block_Size\ntile,64,32768\n", agent_info=AGENTS
    )
    assert pf.read(tmp_path).launches["blocks_by_shared"].to_list() == [160 // 32]


def test_a_damaged_neighbour_is_no_hindrance(tmp_path):
    (tmp_path / "other.csv.gz").write_bytes(b"\x1f\x8b\x08")
    assert pf.read(write(tmp_path, results=TIMES) / "results.csv").total("launches") == 3


def test_pages_of_nsight_compute_are_no_passes(tmp_path):
    write(tmp_path, raw=raw_csv([("k", loaded())]), details=details_csv([("k", [("Duration", "us", "5")])]))
    with pytest.raises(pf.InputError, match="holds 2 measurements"):
        pf.read(tmp_path)


def test_stray_timestamps_give_no_duration(tmp_path):
    header = "Kernel_Name,GRD,WGR,Start_Timestamp,End_Timestamp\n"
    rows = f"a,64,64,5,{5 << 32}\nb,64,64,0,2000\nc,64,64,{10**12},{10**12 + 9 * 10**9}\n"
    kernels = pf.read(write(tmp_path, results=header + rows))
    assert kernels.launches["time"].to_list() == [None, pytest.approx(2e-6), 9]
