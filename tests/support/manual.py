"""Types a page's commands, as its reader would. perfloom runs in this process, and all else in bash."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from perfloom import process
from tests.support import need_program


class Command(NamedTuple):
    line: str
    shown: list[str]  # what the page says that it prints


def blocks(page, languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


def commands(page):
    """In a block with prompts, the other lines are output. A block without a language may be no script."""
    found = []
    for text in blocks(page, ("sh", "console", "")):
        lines = text.replace("\\\n", "").splitlines()
        if text.startswith("$ "):
            for line in lines:
                if line.startswith("$ "):
                    found.append(Command(line[2:], []))
                else:
                    found[-1].shown.append(line.rstrip())
        elif text in blocks(page, ("sh",)) or re.search(r"^perfloom \w", text, re.MULTILINE):
            found += [Command(line, []) for line in lines if line.strip() and not line.startswith("#")]
    return found


class Shell(ExitStack):
    """In the working folder. What it has started ends with it."""

    def __init__(self, commands, monkeypatch):
        super().__init__()
        self.commands, self.monkeypatch = commands, monkeypatch

    def instead(self, written, typed):
        """Changes the page's commands, for a smaller run or a server of the test's own."""
        assert any(written in it.line for it in self.commands), f"the page no longer has {written!r}"
        self.commands = [it._replace(line=it.line.replace(written, typed)) for it in self.commands]

    def alias(self, name, program, *words):
        """Debian has a version's number in some programs' names."""
        script = Path("bin", name).absolute()
        script.parent.mkdir(exist_ok=True)
        script.write_text(f'#!/bin/sh\nexec {Path(need_program(program)).resolve()} {" ".join(words)} "$@"\n')
        script.chmod(0o755)
        self.monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)

    def words(self, line):
        return self.bash(f"printf '%s\\0' {line}").split("\0")[:-1]

    def bash(self, line):
        """Without pipes, to which `perf record` would send its data."""
        done = process.run(["bash", "-ec", line], env=os.environ)
        assert done.status == 0, (line, done.output[-3000:])
        return done.output

    def type(self, line, cli):
        """Gives the outcome of a command of perfloom's. Any other must succeed."""
        if moved := re.fullmatch(r"cd (\S+)(?: && (.*))?", line):
            self.monkeypatch.chdir(moved[1])
            return moved[2] and self.type(moved[2], cli)
        if assigned := re.fullmatch(r"(?:export )?(\w+)=(\".*\"|\S*)", line):
            return self.monkeypatch.setenv(assigned[1], self.words(assigned[2])[0])
        if line.endswith("&"):
            self.enter_context(process.start(self.words(line[:-1]), env=os.environ))
        elif line.startswith("perfloom ") and not re.search(r"\s[|>]\s", re.sub(r"'.*'", "", line)):
            return cli(*self.words(line)[1:])
        else:
            self.bash(line)
        return None
