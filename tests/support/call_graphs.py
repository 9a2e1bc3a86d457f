"""What the tests of call graph and stack formats share."""

import subprocess
from collections import Counter

import pytest

import perfloom as pf
from perfloom.errors import InputError
from tests.support import need_program

# A cycle, direct recursion, a callee with several callers, and a second thread.
_PROGRAM = """
#include <pthread.h>
volatile double sum;
void leaf(long n) { for (long i = 0; i < n * SIZE; i++) sum += i; }
int odd(int n);
int even(int n) { leaf(1); return n ? odd(n - 1) : 1; }
int odd(int n) { return n ? even(n - 1) : 0; }
int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
void *work(void *unused) { leaf(20); return unused; }
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, work, 0);
    pthread_join(thread, 0);
    even(30);
    fib(10);
    leaf(10);
}
"""

AWKWARD_NAMES = ['say "hi" \\n', "a\nb\\", "<b>&amp;</b>", "π → ∞", "\x1b[31m", "x;y z", "v" * 20_000, "node"]


def run(folder, program, *arguments):
    """A program's standard output."""
    command = [need_program(program), *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def build_program(folder, size, *options):
    (folder / "program.c").write_text(_PROGRAM)
    run(folder, "gcc", "-g", "-O0", "-pthread", f"-DSIZE={size}", *options, "program.c", "-o", "program")
    return folder / "program"


def read_text(folder, text):
    (folder / "input").write_text(text)
    return pf.read(folder / "input")


def round_trip(folder, module, profile, metric=None):
    with (folder / "written").open("wb") as stream:
        module.write(profile, stream, metric)
    return pf.read(folder / "written")


def self_costs(profile, metric=None):
    """By function name, without zeros."""
    costs = Counter()
    for name, value in zip(profile.tree.names, profile.exclusive(metric).tolist(), strict=True):
        costs[name] += value
    return {name: value for name, value in costs.items() if value}


def edges_of(profile, column):
    return {row[:2]: row[2] for row in profile.call_edges.select("caller", "callee", column).rows()}


def refusal(folder, content):
    (folder / "bad").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as caught:
        pf.read(folder / "bad")
    return caught.value.cause
