import gzip

import polars as pl
import pytest

import perfloom as pf
from perfloom.formats.numbers import parse_numbers
from perfloom.formats.sheets import Form, columns, layout, open_sheet
from tests.support import capped

FORM = Form("table", needed=("job",), texts=("job",), numbers=("time_us", "nodes"))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_sheet(tmp_path / "t", FORM) as sheet:
            return pl.DataFrame([sheet.text("job"), sheet.numbers("time_us"), sheet.counts("nodes")]).rows()

    return read


def numbers(*texts):
    return parse_numbers(pl.Series("^a name.*$", texts), pl.Series(range(1, len(texts) + 1))).tolist()


@pytest.mark.parametrize(
    "text", ["1,234,567.5", "1.234.567,5", "1\u202f234\u202f567,500", "1\u2019234\u2019567.5", "12,34,567.5"]
)
def test_each_locales_groups(text):
    assert numbers(text, " \u22122 ", "inf") == [1234567.5, -2, float("inf")]


@pytest.mark.parametrize("text", ["12 5", "1_2", "1,23,4", "31.01.2024", "\uff11\uff12", "1,2.5"])
def test_a_slip_is_no_number(text):
    with pytest.raises(pf.InvalidDataError, match=r"line 2: .* is not a number"):
        numbers("7", text)


@pytest.mark.parametrize(
    "text",
    [
        "Job,,\n,,\nJob,Time (µs),Nodes\na,1.5,2\n",
        "# job,time_us,nodes\na,1.5,2\n",
        "# job,time_us,nodes,old\njob,TimeUs,nodes\na,1.5,2\n",
        "job;time_us;nodes;who, why, when, where, how\na;1,5;2;\n",
        "```\n| job | time_us | nodes |\n|:--|---|---|\n| a | 1.5 | 2 |\n```\n",
        ",job,time_us,nodes,,\n,a,150%,2,see above,\n,Average,1.5,2,,\n",
        "job,time_us,nodes\n\ufeffjob,time_us,nodes\na,1.5,2\n",
        "Job #,Job,time_us,nodes\n7,a,1.5,2\n",
    ],
)
def test_the_table_is_found_among_titles_and_rules(read, text):
    assert read(text) == [("a", 1.5, 2)]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("job;time_us\na;1.250\n", 1.25),
        ("job;time_us;ipc\na;1.250;1,5\n", 1250),
        ("job;time_us;bytes\na;1.250;2.000.000\n", 1250),
        ('job,time_us,ipc\na,"1,250",1.5\n', 1250),
        ("job,time_us\na,1.250\nb,980\n", 1.25),
        ("job;time_us\n1,5;1.250\n", 1.25),
        ("job;time_us\na;1.250\nb;980\n", None),
        ("job;time_us;ipc;version\na;1.250;1,5;12.2\n", None),
        ('job,time_us,cpus\na,1.250,"0,1"\n', None),
        ("job,nodes\na,1.000\n", None),
    ],
)
def test_three_digits_after_a_mark_are_read_by_the_other_cells(read, text, value):
    if value:
        assert read(text)[0][1] == value
    else:
        with pytest.raises(pf.InputError, match=r"line 2: .* may have a decimal mark or a thousands"):
            read(text)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04job", "save the sheet as CSV"),
        ("job\na\0\n", "line 2 has a NUL"),
        ("job,time_us,\na,1,5\n", "line 2: 3 cells under 2 columns"),
        ('job,time_us\n"a,1\nb,2\n', "line 2: a cell starts with a quotation mark"),
        ("job,Time us,time-us\n", "two columns have the name 'time_us'"),
        ("job,*\n", "a column cannot be named"),
        ("job,time_us\na,1e308\n", "line 2: time_us is above 1e30"),
        ("job,time_us\na,1e-320\n", "line 2: time_us is below 1e-30"),
        ("job," + ",".join(map(str, range(layout.MOST_COLUMNS))), "more than 2,000 columns"),
        ("job" + "\n" * (layout.MOST_LINES + 1), "more than 2,000,000 lines"),
    ],
    ids=lambda it: repr(it[:20]),
)
def test_what_is_no_table_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(pf.InputError, match=cause):
        read(content)


def test_a_table_past_the_limit_is_refused_in_little_memory(tmp_path):
    rows = gzip.compress(b"a,b,1,2\n" * 2**17) * (3 * columns.LARGEST_TABLE >> 20)
    (tmp_path / "p.gz").write_bytes(gzip.compress(b"job,partner,solo_s,corun_s\n") + rows)
    assert "64 MiB" in capped.refusal("colocate", "train", "--pairs", tmp_path / "p.gz", "-o", tmp_path / "m")
