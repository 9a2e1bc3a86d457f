"""python -m tests.fuzz [TARGET...]. Exits with 1 if an input crashes, hangs or exhausts a parser."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.fuzz import all_targets, sanitizers, scratch_folder
from tests.support import ROOT

_SIGNS_OF_GUIDANCE = (" cov: ", "found LLVMFuzzerCustomMutator")


def fuzz(name, kept, **options):
    for folder in ("inputs", "failures"):
        (kept / folder).mkdir(parents=True, exist_ok=True)
    environment = {**os.environ, **(sanitizers.environment() if options["sanitize"] else {})}
    with scratch_folder() as scratch, (kept / "log").open("w") as log:
        request = json.dumps({"name": name, "kept": str(kept), "scratch": scratch, **options})
        command = [sys.executable, "-m", "tests.fuzz.worker", request]
        done = subprocess.run(
            command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        )
    print(done.stdout, end="", flush=True)
    said = (kept / "log").read_text(errors="replace")
    if f"{name}: " not in done.stdout:
        lines = said.splitlines()
        signs = ("ERROR:", "runtime error:", "Assertion", "Traceback")
        first = next((at for at, line in enumerate(lines) if any(sign in line for sign in signs)), -25)
        print(f"{name}: the process ended; see {kept / 'log'}", *lines[first:][:25], sep="\n  ", flush=True)
        return False
    if not options["replay"] and not all(sign in said for sign in _SIGNS_OF_GUIDANCE):
        print(f"{name}: ran without coverage or without our mutator; see {kept / 'log'}", flush=True)
        return False
    return done.returncode == 0


def main():
    targets = all_targets()
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="TARGET", help=f"any of: {', '.join(targets)} (default: all)"
    )
    parser.add_argument("--seconds", type=float, default=120, help="of CPU time for each target")
    parser.add_argument("--trials", type=int, help="stop after so many inputs, and use a fixed seed")
    parser.add_argument("--sanitize", action="store_true", help="also for targets that are not marked native")
    parser.add_argument("--replay", action="store_true", help="only rerun the failures that were kept")
    parser.add_argument("--sample", action="append", default=[], type=os.path.abspath, help="one more sample")
    parser.add_argument(
        "--kept", type=Path, default=ROOT / "build" / "fuzz", help="keeps inputs and failures"
    )
    options = vars(parser.parse_args())
    names, kept, always = options.pop("names") or list(targets), options.pop("kept"), options.pop("sanitize")
    if unknown := set(names) - set(targets):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    sanitized = {name for name in names if always or targets[name].native}
    if sanitized:
        sanitizers.build()
    passed = [fuzz(name, kept.resolve() / name, sanitize=name in sanitized, **options) for name in names]
    return 0 if all(passed) else 1


sys.exit(main())
