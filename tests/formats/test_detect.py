import bz2
import gzip
import lzma
import os
import random
import sqlite3
from contextlib import closing

import pytest

import perfloom as pf
from perfloom.formats.source import Source
from tests.support import EXAMPLES
from tests.support.builders import costs_of

STACKS = "main;größe 2\nmain 1\n"
SAVED_FORMS = {
    "plain": STACKS.encode(),
    "crlf": STACKS.replace("\n", "\r\n").encode(),
    "cr": STACKS.replace("\n", "\r").encode(),
    **{
        name: STACKS.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1")
    },
    **{module.__name__: module.compress(STACKS.encode()) for module in (gzip, lzma, bz2)},
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_reads_the_same_however_it_is_saved_or_named(tmp_path, form):
    path = tmp_path / "misleading name.json"
    path.write_bytes(SAVED_FORMS[form])
    assert costs_of(pf.read(path)) == costs_of(pf.read(tmp_path)) == {"main": 1, "main;größe": 2}
    for size in (1, 3, 100):
        assert b"".join(Source(path).blocks(size)).decode() == STACKS


def database_with(table):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {table} (id)")
        return database.serialize()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b" \n", "is empty"),
        (gzip.compress(b""), "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "Git LFS pointer"),
        (b"Dear reader,\nthis is prose; it has 2\nor more lines.\nYours\nsincerely\n", "no known format"),
        (b"1;2 3\n4;5 6\n".replace(b" ", b";"), "no known format"),
        (b"1 2\n3 4\n", "no known format"),
        (b'{"some": "json"}', "no known format"),
        (database_with("rocpd_node"), "rocpd convert"),
        (b"Time (%),Total Time (ns),Instances,Name\n100.0,5,1,axpy\n", "nsys export"),
        (b"\x0a\x0a\x32\x08\x0a\x04\x08\x06\x10\x01\x10\x06" * 200, "Perfetto trace"),
        (gzip.compress(b"\0P\0P\0K\0\0\0\x02"), "paraprof --dump"),
        (b"<profile_xml>\n<definitions thread='*'>\n", "paraprof --dump"),
        (b"# To display the perf.data header info, please use --header\n#\n", "'perf script'"),
        (b"Kernel_Name,Count,Sum(ns),Mean(ns)\naxpy,2,10,5\n", "the run's folder"),
        (random.Random(0).randbytes(5000), "no known format"),
        *((module.compress(STACKS.encode() * 99)[:-12], "cut short") for module in (gzip, lzma, bz2)),
        (gzip.compress(STACKS.encode())[:10] + b"\xff" * 40, "damaged"),
        (lzma.compress(STACKS.encode())[:14] + b"\xff" * 40, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("command", ["info", "report"])
def test_bad_files_get_one_line(tmp_path, cli, command, content, cause):
    path = tmp_path / "input.dat"
    path.write_bytes(content)
    for given in (path, tmp_path):
        line = cli(command, given).refusal()
        assert str(path) in line
        assert cause in line


def test_missing_files_and_useless_folders(tmp_path, cli):
    assert cli("top", tmp_path / "a\nb").refusal() == f"perfloom: {tmp_path}/a\\nb: no such file or directory"
    assert "holds no profile or trace" in cli("top", tmp_path).refusal()
    os.mkfifo(tmp_path / "pipe")
    assert "is a pipe" in cli("top", tmp_path / "pipe").refusal()


def test_a_folder_is_searched_downwards_and_must_be_unambiguous(tmp_path):
    (tmp_path / "deep/er").mkdir(parents=True)
    (tmp_path / "notes.txt").write_text("Notes on the run.")
    (tmp_path / "broken.gz").write_bytes(gzip.compress(b"a log" * 99)[:20])
    (tmp_path / "deep/er/a").write_text(STACKS)
    assert pf.read(tmp_path).path == str(tmp_path / "deep/er/a")
    (tmp_path / "b").write_text(STACKS)
    with pytest.raises(pf.InputError, match=r"holds 2 measurements \(b, deep/er/a\)"):
        pf.read(tmp_path)


def test_asking_for_one_kind(tmp_path):
    (tmp_path / "stacks").write_text(STACKS)
    with pytest.raises(pf.InputError, match="is a profile"):
        pf.read_trace(tmp_path)
    assert isinstance(pf.read_profile(EXAMPLES / "imbalance/traces/before"), pf.Profile)


@pytest.mark.parametrize("filler", ["\n", " ", "# a comment\n"])
def test_a_long_file_without_content_is_refused(tmp_path, filler):
    (tmp_path / "hollow").write_text(filler * 100_000)
    with pytest.raises(pf.InputError, match="hollow"):
        pf.read(tmp_path / "hollow")
