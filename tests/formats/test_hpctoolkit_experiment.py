import re
import shutil

import pytest

import perfloom as pf
from perfloom.errors import InputError
from tests.support import capped
from tests.support.builders import costs_of
from tests.support.damage import refusals
from tests.support.hpctoolkit import Inlined, Line, Loop, write_xml

SOLVE = ("main", Line(5), "solve<é>", Loop(10), Line(11))
DOT = (*SOLVE[:-1], Inlined("dot"), Line(20))
WAIT = ("main", Line(6), "PMPI_Wait", Line(0))
THREADS = {(0, 0): {SOLVE: 2e6, DOT: 3e6}, (0, 1): {SOLVE: 5e5}, (3, 0): {DOT: 1e6, WAIT: 4e6}}
COSTS = {
    "main;app.c:5;solve<é>;loop at app.c:10;app.c:11": 2.5,
    "main;app.c:5;solve<é>;loop at app.c:10;dot;app.c:20": 4,
    "main;app.c:6;PMPI_Wait": 4,
}


def paid(profile):
    return {path: cost for path, cost in costs_of(profile).items() if cost}


def write_bare(path, metrics, data):
    path.write_text(
        f'<HPCToolkitExperiment version="2.0"><SecCallPathProfile><SecHeader><MetricTable>{metrics}'
        f"</MetricTable></SecHeader><SecCallPathProfileData>{data}</SecCallPathProfileData>"
        "</SecCallPathProfile></HPCToolkitExperiment>"
    )
    return path


def test_statements_and_procedures_are_not_both_counted(tmp_path):
    profile = pf.read(write_xml(tmp_path, THREADS))
    assert paid(profile) == pytest.approx(COSTS)
    assert profile.locations.select("rank", "thread").rows() == [(0, 0), (0, 1), (3, 0)]
    assert profile.cells().by_location(3).tolist() == pytest.approx([5, 0.5, 5])
    assert [(metric.name, metric.unit) for metric in profile.metrics] == [("time", "s")]
    assert profile.tree.frames.filter(name="dot").select("kind", "file", "line", "module").rows() == [
        ("function", "/src/app.c", 1, "/bin/app")
    ]
    assert (profile.format, profile.warnings, dict(profile.metadata)) == (
        "hpctoolkit-xml",
        (),
        {"title": "app"},
    )


def test_any_of_its_files_stands_for_the_database(tmp_path):
    assert {pf.read(file).locations.height for file in write_xml(tmp_path, THREADS).iterdir()} == {3}


def test_without_metric_files_the_sums_are_read(tmp_path):
    profile = pf.read(write_xml(tmp_path, THREADS, databases=False))
    assert paid(profile) == pytest.approx(COSTS)
    assert "no .metric-db files" in profile.warnings[0]


def test_exclusive_values_alone_count_at_statements(tmp_path):
    file = write_xml(tmp_path, THREADS, databases=False) / "experiment.xml"
    file.write_text(re.sub(r'<Metric i="2"[^>]*>', "", file.read_text("utf-8")), "utf-8")
    assert paid(pf.read(file)) == pytest.approx(COSTS)


def test_a_lost_metric_file_is_noticed(tmp_path):
    next(write_xml(tmp_path, THREADS).glob("*-000003-*")).unlink()
    assert pf.read(tmp_path).warnings == (
        "the .metric-db files hold 52.4% of CPUTIME (usec); some of them are missing",
    )


def test_threads_listed_as_metrics(tmp_path):
    metrics = "".join(
        f'<Metric i="{id_}" n="WALLCLOCK (us).[{place}] (I)"/>'
        for id_, place in enumerate(("1,0", "0,0", "0,1"))
    )
    values = '<M n="0" v="1e6"/><M n="1" v="2e6"/><M n="2" v="4e6"/>'
    profile = pf.read(
        write_bare(tmp_path / "run.xml", metrics, f'<PF n="main">{values}<S l="2">{values}</S></PF>')
    )
    assert profile.locations["rank"].to_list() == [0, 0, 1]
    assert (profile.cells().value.tolist(), profile.warnings) == ([2, 4, 1], ())


def test_raw_samples_are_scaled_by_their_period(tmp_path):
    metric = (
        '<Metric i="0" n="CYCLES"><Info><NV n="units" v="samples"/><NV n="period" v="1000"/></Info></Metric>'
    )
    data = '<PF n="main" f="a.c"><Pr n="&lt;inline&gt;" l="7"><Pr n="f">'
    data += '<S l="2-3"><M n="0" v="3"/></S></Pr></Pr></PF>'
    assert paid(pf.read(write_bare(tmp_path / "run.xml", metric, data))) == {"main;a.c:7;f;a.c:2": 3000}


def test_depth_is_no_limit(tmp_path):
    data = '<PF n="f"><C l="1">' * 50_000 + '<S l="2"><M n="0" v="3"/></S>' + "</C></PF>" * 50_000
    profile = pf.read(write_bare(tmp_path / "run.xml", '<Metric i="0" n="CYCLES"/>', data))
    assert (profile.tree.depth.max(), profile.inclusive()[0]) == (100_000, 3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_saved_another_way(tmp_path, encoding):
    file = write_xml(tmp_path, THREADS) / "experiment.xml"
    file.write_text("output\n" + file.read_text("utf-8"), encoding, newline="\r\n")
    assert paid(pf.read(tmp_path)) == pytest.approx(COSTS)


def test_entities_are_refused(tmp_path):
    file = write_bare(tmp_path / "run.xml", "", '<PF n="&name;"/>')
    file.write_text('<!DOCTYPE HPCToolkitExperiment [<!ENTITY name "main">]>' + file.read_text())
    with pytest.raises(InputError, match="declares entities"):
        pf.read(file)


def test_a_long_name_cannot_be_repeated_without_end(tmp_path):
    table = f'<Metric i="0" n="CYCLES"/><Procedure i="1" n="{"f" * 200_000}"/>'
    data = "".join(f'<PF n="1" l="{line}"><M n="0" v="1"/></PF>' for line in range(10_000))
    assert "500 times its size" in capped.refusal("top", write_bare(tmp_path / "run.xml", table, data))


def test_bad_files_are_named(tmp_path, cli):
    file = min(write_xml(tmp_path, THREADS).glob("*.metric-db"))
    file.write_bytes(file.read_bytes()[:-8])
    assert f"{file}: is cut short" in cli("top", tmp_path).refusal()
    (tmp_path / "experiment.xml").unlink()
    assert "experiment.xml: is missing" in cli("top", tmp_path).refusal()
    assert (
        "line 1: an element lacks 'v'"
        in cli("top", write_bare(tmp_path / "a.xml", "", '<M n="1"/>')).refusal()
    )


@pytest.mark.parametrize("pattern", ["*.xml", "*.metric-db"])
def test_damage_gives_an_input_error(tmp_path, pattern):
    assert len(refusals(min(write_xml(tmp_path, THREADS).glob(pattern)), tmp_path)) >= 15


def test_kripkes_exclusive_time_sums_to_its_root(corpus, tmp_path):
    folder = corpus / "profiles/hpctoolkit-xml/kripke-64"
    stated = re.search(
        r'<SecCallPathProfileData>\s*<M n="2" v="(.*?)"', (folder / "experiment.xml").read_text()
    )
    profile = pf.read(folder)
    assert profile.exclusive().sum() == pytest.approx(float(stated[1]) / 1e6, rel=1e-5)
    summed = pf.read(shutil.copy(folder / "experiment.xml", tmp_path))
    assert summed.inclusive() == pytest.approx(profile.inclusive(), rel=1e-4)
