import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from perfloom import process
from perfloom.errors import UsageError
from perfloom.process import ProgramError

# Prints the ids of a shell and of a child in a session of its own. Neither heeds Ctrl-C.
FAMILY = ["sh", "-c", "trap '' INT; setsid sleep 600 & echo $$ $!; wait"]


def python(code):
    return [sys.executable, "-I", "-S", "-c", code]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def all_end(pids):
    deadline = time.monotonic() + 30
    while any(map(alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(alive, pids))


def test_words_reach_the_program_as_they_are(tmp_path):
    words = ["a b", "$HOME", "*", "é;", ""]
    script = 'printf "%s|" "$@" "$ONLY" "$PWD"'
    finished = process.run(["/bin/sh", "-c", script, "sh", *words], env={"ONLY": "x"}, cwd=tmp_path)
    assert finished.check().output.split("|")[:-1] == [*words, "x", str(tmp_path)]


def test_streams_can_be_files(tmp_path):
    (tmp_path / "in").write_text("text")
    with (tmp_path / "in").open("rb") as stdin, (tmp_path / "out").open("wb") as stdout:
        finished = process.run(["sh", "-c", "cat; echo aside >&2"], stdin=stdin, stdout=stdout)
    assert ((tmp_path / "out").read_text(), finished.output) == ("text", "aside\n")


def test_the_program_has_the_signals_that_a_shell_would_give_it():
    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert process.run(command).output == subprocess.check_output(command, text=True)


@pytest.mark.parametrize(
    ("script", "message"),
    [("echo no mesh >&2; exit 3", "sh exited with status 3: no mesh"), ("kill -9 $$", "by signal 9")],
)
def test_a_failure_is_described(script, message):
    with pytest.raises(ProgramError, match=message):
        process.run(["sh", "-c", script]).check()


def test_what_cannot_be_started_is_refused(tmp_path):
    (tmp_path / "data").write_text("x")
    (tmp_path / "junk").write_bytes(b"\0\1")
    (tmp_path / "junk").chmod(0o755)
    for word, message in [
        ("data", r"not installed.*write \./data"),
        ("./data", "not an executable"),
        ("./none", "no such file"),
        ("./junk", "exec format error"),
    ]:
        with pytest.raises(ProgramError, match=message):
            process.run([word], cwd=tmp_path)
    with pytest.raises(ProgramError, match="no such folder"):
        process.run(["true"], cwd=tmp_path / "none")
    with pytest.raises(UsageError, match="list of words"):
        process.run("true")
    with pytest.raises(UsageError, match="more than 0"):
        process.run(["true"], timeout=0)


def test_time_is_wall_time():
    before = time.perf_counter()
    assert 0.2 <= process.run(["sleep", "0.2"]).seconds <= time.perf_counter() - before


def test_peak_memory_adds_up_the_processes():
    code = "import os, time; child = os.fork(); held = b'x' * 50_000_000; "
    code += "os.wait() if child else time.sleep(1.5)"
    assert 100e6 < process.run(python(code)).check().peak_bytes < 140e6


def test_pinning_reaches_the_children_and_spares_the_caller():
    allowed = os.sched_getaffinity(0)
    command = ["sh", "-c", "grep Cpus_allowed_list /proc/self/status; true"]
    assert process.run(command, cpus=[max(allowed)]).output.split()[1] == str(max(allowed))
    assert os.sched_getaffinity(0) == allowed


def test_a_cpu_that_is_not_there_is_refused():
    with pytest.raises(ProgramError, match="CPU 9999 is not"):
        process.run(["true"], cpus=[min(os.sched_getaffinity(0)), 9999])
    with pytest.raises(UsageError, match="at least one CPU"):
        process.run(["true"], cpus=[])


def test_the_time_limit_ends_even_those_that_ignore_it():
    finished = process.run(["sh", "-c", f"trap '' TERM; {FAMILY[-1]}"], timeout=1)
    assert [alive(pid) for pid in finished.output.split()[:2]] == [False, False]
    with pytest.raises(ProgramError, match="time limit"):
        finished.check()


def test_a_daemon_ends_with_its_parent():
    finished = process.run(["sh", "-c", "setsid sleep 600 & echo $!"]).check()
    assert not alive(int(finished.output))


def test_programs_run_side_by_side():
    with process.start(["sleep", "600"]) as long, process.start(["true"]) as short:
        assert select.select([long, short], [], [])[0] == [short]
        assert (long.has_ended(), short.has_ended()) == (False, True)
        assert (long.stop().status, short.stop().status) == (-signal.SIGTERM, 0)


@pytest.mark.parametrize(
    ("send", "number", "in_thread"),
    [
        (os.killpg, signal.SIGINT, False),
        (os.killpg, signal.SIGINT, True),
        (os.kill, signal.SIGINT, False),
        (os.kill, signal.SIGTERM, False),
        (os.kill, signal.SIGKILL, False),
        (os.killpg, signal.SIGKILL, False),
    ],
)
def test_no_process_outlives_the_caller(send, number, in_thread):
    call = f"process.run({FAMILY!r}, stdout=1)"
    code = "import signal, threading; from perfloom import process; "
    code += "signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += f"t = threading.Thread(target=lambda: {call}); t.start(); t.join()" if in_thread else call
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, process_group=0) as caller:
        pids = caller.stdout.readline().decode().split()
        assert [alive(pid) for pid in pids] == [True, True]
        send(caller.pid, number)
        assert all_end([*pids, caller.pid])


def test_an_interrupt_is_heard_although_polars_resumes_waits():
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += "import os, polars; from perfloom import process; "
    code += "process.run(['sh', '-c', f'sleep 0.2; kill -INT {os.getpid()}; exec sleep 600'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert done.returncode == -signal.SIGINT


def test_the_program_ends_if_its_supervisor_is_killed():
    reading, writing = os.pipe()
    with process.start(["sh", "-c", "echo $$ $PPID; exec sleep 600"], stdout=writing) as running:
        program, supervisor = map(int, os.read(reading, 100).split())
        os.kill(supervisor, signal.SIGKILL)
        with pytest.raises(ProgramError, match="was killed"):
            running.wait()
    os.close(reading)
    os.close(writing)
    assert all_end([program])


@pytest.mark.parametrize(("folder", "cause"), [("", "is not installed"), ("./", "no such file")])
def test_a_name_that_is_too_long_is_a_missing_program(folder, cause):
    with pytest.raises(ProgramError, match=cause):
        process.find_program(folder + "x" * 300)
