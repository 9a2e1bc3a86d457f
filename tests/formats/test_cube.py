import csv
import gzip
import re
import struct
import tarfile
import warnings

import numpy as np
import pytest

import perfloom as pf
from perfloom.errors import InputError
from tests.support import capped, need_module
from tests.support.builders import costs_of
from tests.support.cube import Stored, cube_members, process, write_archive
from tests.support.damage import refusals

PATHS = ["main", "main;a", "main;a;x", "main;a;x;y", "main;a;z", "main;b", "main;b;MPI_Wait"]
INCLUSIVE = dict(zip(PATHS, ([100, 90], [60, 20], [30, 0], [10, 0], [5, 8], [39, 68], [32, 64]), strict=True))
EXCLUSIVE = dict(zip(PATHS, (3, 37, 20, 10, 13, 11, 96), strict=True))
METRICS = [
    Stored("visits", {"main": [1, 1], "main;a;z": [2, 3]}, dtype="UINT64", layout="Q", unit="occ"),
    Stored("time", INCLUSIVE, "INCLUSIVE", title="Time"),
    Stored("bytes_put", {}, dtype="UINT64", unit="bytes"),
]
RANKS = [process(0, 0), process(1, 1)]


@pytest.fixture
def cubex(tmp_path):
    def write(metrics=METRICS, paths=PATHS, groups=RANKS, **options):
        return write_archive(tmp_path / "profile.cubex", cube_members(paths, metrics, groups, **options))

    return write


def matrix(profile, metric, scope):
    cells, dense = profile.cells(metric, scope), np.zeros((len(profile.tree), profile.locations.height))
    dense[cells.node, cells.location] = cells.value
    return dense


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("compressed", [None, "Q", "q", "I"])
def test_every_layout_keeps_the_roots_own_time(cubex, order, dense, compressed):
    profile = pf.read(cubex(order=order, dense=dense, compressed=compressed))
    assert costs_of(profile) == EXCLUSIVE
    assert matrix(profile, "Time", "inclusive").tolist() == list(INCLUSIVE.values())
    assert profile.exclusive("visits").tolist() == [2, 0, 0, 0, 5, 0, 0]
    assert [(each.name, each.unit) for each in profile.metrics] == [
        ("time", "s"),
        ("visits", "count"),
        ("bytes_put", "B"),
    ]
    assert (profile.warnings, dict(profile.metadata)) == ((), {"Creator": "a test"})


@pytest.mark.parametrize("options", [{}, {"order": ">", "compressed": "Q"}])
def test_pycubexr_reads_the_written_files_alike(cubex, options):
    with need_module("pycubexr").CubexParser(cubex(**options)) as parser:
        values = parser.get_metric_values(parser.get_metric_by_name("time"))
        found = [values.value(node, convert_to_exclusive=True) for node in parser.all_cnodes()]
    assert found == list(EXCLUSIVE.values())


def test_several_roots(cubex):
    rows = {"a": [9, 0], "a;x": [4, 0], "a;x;y": [1, 0], "b": [0, 7], "b;z": [0, 2]}
    profile = pf.read(cubex([Stored("time", rows, "INCLUSIVE")], list(rows)))
    assert costs_of(profile) == {"a": 5, "a;x": 3, "a;x;y": 1, "b": 5, "b;z": 2}


@pytest.mark.parametrize(
    ("dtype", "layout", "value"),
    [
        *(("INT8", "b", -5), ("UINT8", "B", 250), ("INT16", "h", -300), ("UINT16", "H", 65000)),
        *(
            ("INT32", "i", -70000),
            ("UINT32", "I", 2**32 - 1),
            ("INTEGER", "q", -(2**40)),
            ("FLOAT", "d", 0.5),
        ),
    ],
)
def test_scalar_types(cubex, dtype, layout, value):
    stored = Stored("m", {"main;b": [0, value]}, dtype=dtype, layout=layout)
    assert pf.read(cubex([stored], order=">")).total() == value


def test_compound_types_give_a_metric_for_each_number(cubex):
    metrics = [
        Stored("t", {"main": [(2, 1, 3, 4, 10), (1, 5, 5, 5, 25)]}, dtype="TAU_ATOMIC", layout="Idddd"),
        Stored("v", {"main": [(1, 2), (3, 4)]}, dtype="NDOUBLES(2)", layout="dd"),
        Stored("h", {"main": [(1, 2, 3), (4, 5, 6)]}, dtype="HISTOGRAM(1)", layout="ddd"),
        Stored("model", {"main": [1, 1]}, dtype="SCALE_FUNC"),
        Stored("ipc", {}, "POSTDERIVED"),
    ]
    profile = pf.read(cubex(metrics))
    assert {metric.name: profile.exclusive(metric)[0] for metric in profile.metrics} == {
        **{"t (count)": 3, "t (min)": 1, "t (max)": 5, "t": 9, "t (squares)": 35},
        **{"v (0)": 4, "v (1)": 6, "h (min)": 1, "h (max)": 5, "h (bin 0)": 9},
    }
    assert profile.warnings == ("2 metric(s) are formulas and are left out: model, ipc",)


def test_extremes_do_not_add_up_and_skip_locations_that_never_came(cubex):
    rows = {"main": [9, 7], "main;a": [0, 3], "main;b": [np.finfo(float).max, 2]}
    profile = pf.read(cubex([Stored("min_time", rows, dtype="MINDOUBLE", title="Minimum Inclusive Time")]))
    assert not profile.metric("min_time").additive
    np.testing.assert_equal(profile.inclusive("min_time"), [7, 3, np.nan, np.nan, np.nan, 2, np.nan])


def test_a_counter_that_went_backwards_is_negative(cubex):
    rows = {"main": [10, 10], "main;a": [2**64 - 3, 12]}
    profile = pf.read(cubex([Stored("PAPI_L3_DCA", rows, "INCLUSIVE", "UINT64", "Q", "#")]))
    assert matrix(profile, None, "exclusive")[:2].tolist() == [[13, -2], [-3, 12]]
    assert profile.warnings == ("1 metric(s) are negative in places: PAPI_L3_DCA",)


def test_locations_are_ordered_by_rank_whatever_their_columns(cubex):
    gpu = (
        "<locationgroup><name>CUDA Context 1</name><rank>2</rank><type>accelerator</type>"
        '<attr key="Creating location group" value="MPI Rank 0"/>'
        '<location Id="1"><name>S7</name><rank>0</rank><type>accelerator stream</type>'
        "</location></locationgroup>"
    )
    profile = pf.read(
        cubex([Stored("time", {"main": [1, 2, 3, 4]})], groups=[process(1, 0), gpu, process(0, 3, 2)])
    )
    assert profile.locations.select("rank", "thread", "kind", "name", "host").rows() == [
        (0, 0, "thread", "T0", "n1"),
        (0, 1, "thread", "T1", "n1"),
        (0, 2, "stream", "S7", "n1"),
        (1, 0, "thread", "T0", "n1"),
    ]
    assert profile.cells().value.tolist() == [4, 3, 2, 1]


def test_kinds_and_parameters(cubex):
    regions = {
        "k<1>": ("cuda", "function"),
        "cudaFree": ("cuda", "wrapper"),
        "!$omp": ("openmp", "implicit barrier"),
    }
    paths = ["main", "main;f|1", "main;f|2", *(f"main;{name}" for name in regions)]
    tree = pf.read(cubex([Stored("time", {"main": [1, 1]})], paths, regions=regions)).tree
    assert tree.table().select("name", "kind", "parameters").rows()[1:] == [
        *(("f", "function", "n=1"), ("f", "function", "n=2")),
        *(("k<1>", "kernel", None), ("cudaFree", "api", None), ("!$omp", "idle", None)),
    ]


def test_wrong_checksums_compression_and_unpacked_archives(cubex, tmp_path):
    content = bytearray(cubex().read_bytes())
    for at in range(0, len(content), 512):
        if content[at + 257 : at + 262] == b"ustar":
            content[at + 148 : at + 154] = b"000001"
    (tmp_path / "any-name").write_bytes(gzip.compress(content))
    (tmp_path / "unpacked").mkdir()
    for name, member in cube_members(PATHS, METRICS, RANKS).items():
        (tmp_path / "unpacked" / name).write_bytes(member)
    assert costs_of(pf.read(tmp_path / "any-name")) == costs_of(pf.read(tmp_path / "unpacked")) == EXCLUSIVE


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"1.data": None}, "metric 'time': its data is missing"),
        ({"1.data": b"CUBEX.DATA" + bytes(8)}, "8 bytes of data, and its index calls for 112"),
        ({"1.index": b"CUBEX.INDEX"}, "its index is damaged"),
        ({"anchor.xml": None}, "has no anchor.xml"),
        ({"anchor.xml": b"<cube>\n<metrics>"}, "anchor.xml: line 2: the XML is cut short"),
        ({"anchor.xml": b'<cube version="3.0"><severity><matrix/></severity></cube>'}, "cube3to4"),
    ],
)
def test_bad_members_are_named(tmp_path, change, cause):
    members = {name: each for name, each in (cube_members(PATHS, METRICS, RANKS) | change).items() if each}
    with pytest.raises(InputError, match=cause):
        pf.read(write_archive(tmp_path / "bad.cubex", members))


def edited(tmp_path, old, new, metrics=METRICS, paths=PATHS):
    members = cube_members(paths, metrics, RANKS)
    assert old in members["anchor.xml"]
    members["anchor.xml"] = members["anchor.xml"].replace(old, new)
    return write_archive(tmp_path / "edited.cubex", members)


@pytest.mark.parametrize(("aggregation", "warnings"), [(b"SUM", 0), (b"MAX", 1)])
def test_roots_that_do_not_add_up_are_pointed_out(tmp_path, aggregation, warnings):
    rows = {"main": [9, 0], "solve": [8, 0]}
    stated = b'<attr key="CUBE_CT_AGGR" value="%s"/><metrics>' % aggregation
    file = edited(tmp_path, b"<metrics>", stated, [Stored("time", rows, "INCLUSIVE")], list(rows))
    assert sum("roots overlap" in warning for warning in pf.read(file).warnings) == warnings


def test_a_simple_metric_lists_call_paths_by_their_ids(tmp_path):
    rows = {"main": [1, 0], "main;a": [2, 0], "main;b": [4, 0]}
    file = edited(tmp_path, b'<cnode id="1"', b'<cnode id="3"', [Stored("m", rows, "SIMPLE")], list(rows))
    assert costs_of(pf.read(file)) == {"main": 1, "main;b": 2, "main;a": 4}


def test_formulas_as_cubew_writes_them_without_quotes(tmp_path):
    formulas = b"<cubepl locationwise=false>1</cubepl><cubeplaggr cubeplaggrtype=plus>2</cubeplaggr>"
    assert costs_of(pf.read(edited(tmp_path, b"</metric>", formulas + b"</metric>"))) == EXCLUSIVE


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'<metric id="2"', b'<metric id="1"', "the same id"),
        (b'<metric id="2"', b'<metric id="../2"', "a metric has no valid id"),
        (b"</metrics>", b"<metric/>" * 10_000 + b"</metrics>", "the limit is 10,000"),
        (b"<cube ", b'<!DOCTYPE cube [<!ENTITY e SYSTEM "other.txt">]><cube ', "declares entities"),
        (b"<cube ", b"<!DOCTYPE cube [" + b"<!ATTLIST a b CDATA 'c'>" * 1001 + b"]><cube ", "1,000 attr"),
    ],
    ids=range(5),
)
def test_bad_definitions_are_refused(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        pf.read(edited(tmp_path, old, new))


def test_a_document_type_is_not_opened(tmp_path):
    (tmp_path / "other.dtd").write_text("<!damaged")
    doctype = f'<!DOCTYPE cube SYSTEM "{tmp_path}/other.dtd"><cube '.encode()
    assert costs_of(pf.read(edited(tmp_path, b"<cube ", doctype))) == EXCLUSIVE


def test_the_paths_of_members_lead_nowhere(tmp_path):
    (tmp_path / "in").mkdir()
    members = {f"../{name}": content for name, content in cube_members(PATHS, METRICS, RANKS).items()}
    file = write_archive(tmp_path / "in" / "a.cubex", members)
    assert costs_of(pf.read(file)) == EXCLUSIVE
    assert list(tmp_path.rglob("*")) == [file.parent, file]
    with pytest.raises(InputError, match="several folders"):
        pf.read(write_archive(file, {"other/1.data": b"", **members}))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_links_are_refused(cubex, kind):
    link = tarfile.TarInfo("2.data")
    link.type, link.linkname = kind, "1.data"
    with tarfile.open(file := cubex(), "a") as archive:
        archive.addfile(link)
    with pytest.raises(InputError, match=r"2\.data is a link"):
        pf.read(file)


def test_an_archive_that_is_cut_between_members_loses_no_metric_silently(tmp_path):
    members = cube_members(PATHS, METRICS, RANKS)
    file = write_archive(tmp_path / "a.cubex", {"anchor.xml": members.pop("anchor.xml"), **members})
    file.write_bytes(file.read_bytes().partition(b"1.index")[0])
    with pytest.raises(InputError, match="cut short"):
        pf.read(file)


@pytest.mark.parametrize("bomb", ["anchor", "rows"])
def test_bombs_are_refused(tmp_path, bomb):
    paths = ["main", *(f"main;{n}" for n in range(40))]
    wide = Stored("time", {"main": [[0] * 999]}, dtype="NDOUBLES(999)", layout="d" * 999)
    members = cube_members(paths, [wide], [process(0, *range(4000))], dense=True)
    if bomb == "anchor":
        members["anchor.xml"] = gzip.compress(bytes(2**24)) * 18
        members["0.data"] = b""
    else:
        members["0.data"] = b"ZCUBEX.DATA" + struct.pack("<Q", 0)
    assert "500 times its size" in capped.refusal("top", write_archive(tmp_path / "a.cubex", members))


@pytest.mark.parametrize("compressed", [None, "Q"])
def test_damage_gives_an_input_error(cubex, compressed):
    file = cubex(compressed=compressed)
    assert len(refusals(file, file)) >= 10


@pytest.mark.parametrize("name", ["blast-p64", "call-tree-test", "time-p4"])
@pytest.mark.parametrize("scope", ["exclusive", "inclusive"])
def test_real_files_agree_with_cube_dump(corpus, name, scope):
    profile = pf.read(corpus / f"profiles/cubex/{name}.cubex")
    with (corpus / f"profiles/cubex/{name}.{scope[:4]}.csv").open() as file:
        rows = list(csv.DictReader(file, skipinitialspace=True))
    ids = re.findall(rb'<cnode id="(\d+)"', (corpus / f"profiles/cubex/{name}.cubex").read_bytes())
    node = [ids.index(row["Cnode ID"].encode()) for row in rows]
    location = [int(row["Thread ID"]) for row in rows]
    for metric in (metric for metric in profile.metrics if metric.additive):
        expected = np.zeros((len(profile.tree), profile.locations.height))
        expected[node, location] = [float(row[metric.name]) for row in rows]
        np.testing.assert_allclose(matrix(profile, metric, scope), expected, 1e-5, 1e-9, err_msg=metric.name)


@pytest.mark.parametrize("name", ["bt-mz-bad-tar-checksum", "cpi", "fastest-p16", "kripke-p8"])
def test_real_files_agree_with_pycubexr(corpus, name):
    file = corpus / f"profiles/cubex/{name}.cubex"
    profile = pf.read(file)
    with warnings.catch_warnings(action="ignore"), need_module("pycubexr").CubexParser(file) as parser:
        nodes = parser.all_cnodes()
        assert profile.tree.names.to_list() == [node.region.name for node in nodes]
        for metric in ("time", "visits", "bytes_sent"):
            values = parser.get_metric_values(parser.get_metric_by_name(metric))
            expected = [values.value(node, convert_to_exclusive=True) for node in nodes]
            assert profile.exclusive(metric) == pytest.approx(expected, abs=1e-6)
