"""Whatever is typed for an option gives a result or one line, never a traceback."""

import json
import shutil

import pytest

from perfloom.cli.main import root_command
from tests.support import EXAMPLES

STRAY = "r\udce9s"  # as Python gets a Latin-1 name
VALUES = ["0", "-1", "nan", "1e999", "9" * 30, "", STRAY, "compute_forces=nan", "0-" + "9" * 12]
TRACE_COMMANDS = set(root_command().commands["trace"].commands) - {"cut", "runs", "what-if", "gpu"}
COMMANDS = [
    *([name, "A"] for name in ("info", "top", "tree", "report")),
    *(["trace", name, "A"] for name in sorted(TRACE_COMMANDS)),
    ["query", "A", '[{"name": "MPI.*"}]'],
    ["convert", "A", "-o", "out.csv"],
    ["scaling", "A", "B", "A", "--sizes", "1,2,4"],
    ["diff", "A", "B"],
    ["trace", "runs", "A", "B"],
    ["trace", "what-if", "A", "--faster", "compute_forces=2"],
    ["trace", "cut", "A", "--start", "0.1", "-o", "out.perfloom"],
]


def name_of(words):
    return " ".join(words[: words.index("A")])


@pytest.fixture
def typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES / "imbalance" / "traces", STRAY)
    paths = {"A": f"{STRAY}/before", "B": f"{STRAY}/after"}
    return lambda words: [paths.get(word, word) for word in words]


@pytest.mark.parametrize("words", COMMANDS, ids=name_of)
def test_a_folder_with_a_latin_1_name(cli, typed, words):
    assert cli(*typed(words)).status == 0
    assert "\\udce9" not in json.dumps(cli(*typed(words), "--json").json)


@pytest.mark.parametrize("words", COMMANDS, ids=name_of)
def test_odd_values(cli, typed, words):
    command = root_command()
    for word in name_of(words).split():
        command = command.commands[word]
    shared = {"--jobs", "--scheduler", "--output", "--html"} - ({"--jobs"} if words[0] == "info" else set())
    for option in command.params:
        if option.param_type_name == "option" and not option.is_flag and option.opts[0] not in shared:
            for value in VALUES:
                done = cli(*typed(words), option.opts[0], value)
                assert done.status in (0, 1) or done.refusal(), (option.opts[0], value)
