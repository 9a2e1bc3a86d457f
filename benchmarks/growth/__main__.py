"""python -m benchmarks.growth [CASE...] runs some cases of the suite `growth`."""

import sys
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.suites import growth

bench = Bench(Path("build/benchmarks").resolve(), repeats=1)
growth.run(bench, sys.argv[1:])
sys.exit(1 if bench.failures else 0)
