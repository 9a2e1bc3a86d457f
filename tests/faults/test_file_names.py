"""A file's name is bytes, which need not be UTF-8."""

import os

import perfloom as pf

NAME = os.fsdecode("résultat.folded".encode("latin-1"))


def test_json_spells_a_latin_1_name(cli, tmp_path, inputs):
    document = cli("convert", inputs / "stacks.folded", "-o", tmp_path / NAME, "--json").json
    assert document["output"] == str(tmp_path / "résultat.folded")
    assert os.listdir(tmp_path) == [NAME]  # noqa: PTH208


def test_a_library_that_refuses_such_a_name_gives_one_line(cli, monkeypatch):
    monkeypatch.setattr(pf, "read", lambda path: str(path).encode())
    assert cli("info", NAME).refusal().endswith("is not UTF-8: r\\udce9sultat.folded")
