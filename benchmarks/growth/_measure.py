"""CASE SMALL_INPUT INPUT: prints the CPU time and the added peak memory of the case on the input."""

import json
import re
import sys
import time
from pathlib import Path

import perfloom as pf
from benchmarks.growth import all_cases


def _status(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


pf.set_jobs(1)
parse = all_cases()[sys.argv[1]].parse
parse(Path(sys.argv[2]))  # imports
Path("/proc/self/clear_refs").write_text("5")  # resets the peak
resident, start = _status("VmRSS"), time.process_time()
parse(Path(sys.argv[3]))
print(json.dumps({"seconds": time.process_time() - start, "bytes": _status("VmHWM") - resident}))
