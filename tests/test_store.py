import os
from pathlib import Path

import pytest

import perfloom as pf
from perfloom.store import atomic_writer, together


@pytest.fixture(autouse=True, params=["local", "without nameless files", "without links"])
def file_system(request, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError

    if request.param == "without nameless files":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    if request.param == "without links":
        monkeypatch.setattr(os, "link", refuse)


def write(path, content=b"new"):
    with atomic_writer(path) as stream:
        stream.write(content)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (target := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(target) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_link_and_its_targets_mode_survive(tmp_path):
    (target := tmp_path / "out").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    with atomic_writer(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize(("name", "cause"), [("missing/out", "no such file"), (".", "is a directory")])
def test_failures_name_the_output(tmp_path, name, cause):
    with pytest.raises(pf.InputError, match=f"cannot be written: {cause}"), atomic_writer(tmp_path / name):
        pass


def test_a_loop_of_links_is_refused(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(pf.InputError, match="too many levels of symbolic links"):
        write(tmp_path / "loop")


def test_the_longest_name_can_be_written(tmp_path):
    write(target := tmp_path / ("\N{ROCKET}" * 63))
    assert [*tmp_path.iterdir()] == [target]


def test_an_open_file_is_added_to(tmp_path):
    with (tmp_path / "log").open("wb", buffering=0) as log:
        log.write(b"old ")
        write(f"/dev/fd/{log.fileno()}")
    assert (tmp_path / "log").read_text() == "old new"


def test_files_appear_together_or_not_at_all(tmp_path):
    with pytest.raises(pf.InputError, match="missing"), together():
        write(tmp_path / "a")
        write(tmp_path / "missing" / "b")
    assert not any(tmp_path.iterdir())
    with together():
        write(tmp_path / "a", b"1")
        with together():
            write(tmp_path / "b", b"2")
        assert not any(tmp_path.glob("[ab]"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "1", "b": "2"}


def test_an_interrupt_between_two_moves_leaves_no_mixed_set(tmp_path, monkeypatch):
    def move_and_interrupt(draft, target):
        monkeypatch.undo()
        draft.replace(target)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), together():
        write(tmp_path / "a")
        write(tmp_path / "b")
        monkeypatch.setattr(Path, "replace", move_and_interrupt)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
