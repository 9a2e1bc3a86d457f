"""One run as `perf stat` prints it in each form and locale, and one of LIKWID's."""

import re

PLAIN = """my program's output: 12 steps

 Performance counter stats for './solver 3':

          {0} msec task-clock                #    0{3}999 CPUs utilized
     {1}      cycles:u                  #    4{3}000 GHz                      (75{3}00%)
             {2}      page-faults
   <not supported>      branches

       2{3}000000000 seconds time elapsed

       1{3}990000000 seconds user
"""
FORMS = {
    "C": PLAIN.format("1998.50", "8000000000", "1216", "."),
    "English": PLAIN.format("1,998.50", "8,000,000,000", "1,216", "."),
    "German": PLAIN.format("1.998,50", "8.000.000.000", "1.216", ","),
    "French": PLAIN.format("1\u202f998,50", "8\u202f000\u202f000\u202f000", "1 216", ","),
    "Swiss": PLAIN.format("1'998.50", "8'000'000'000", "1'216", "."),
    "Indian": PLAIN.format("1,998.50", "8,00,00,00,000", "1,216", "."),
    "-x, with decimal commas": "1998,50,msec,task-clock,1998500000,100,00,0,CPUs utilized\n"
    "8000000000,,cycles:u,1498875000,75,00,4,GHz\n1216,,page-faults,1998500000,100,00,608,/sec\n"
    "<not supported>,,branches,0,100,00,,\n2000000000,ns,duration_time,2000000000,100,00,1,G/sec\n",
    "-x; by interval and CPU": "1.000000000;CPU0;998,50;msec;task-clock;9;100,00;;\n"
    "1.000000000;CPU1;8000000000;;cycles:u;9;75,00;;\n1.000000000;CPU1;<not counted>;;branches;0;0,00;;\n"
    "2.000000000;CPU0;1000,00;msec;task-clock;9;100,00;;\n2.000000000;CPU0;1216;;page-faults;9;100,00;;\n",
    "-j with decimal commas": "".join(
        f'{{"interval" : 2.000000000, "counter-value" : "{value}", "unit" : "{unit}", "event" : "{event}", '
        '"event-runtime" : 9, "pcnt-running" : 100,00, "metric-value" : 0,5, "metric-unit" : ""}\n'
        for value, unit, event in [
            ("1998,500000", "msec", "task-clock"),
            ("8000000000,000000", "", "cycles:u"),
            ("1216,000000", "", "page-faults"),
            ("<not supported>", "", "branches"),
        ]
    ),
}
LIKWID = """CPU name:\tSome CPU
Region solve, Group 1: MEM
+-------------------+------------+------------+
|    Region Info    | HWThread 0 | HWThread 1 |
+-------------------+------------+------------+
| RDTSC Runtime [s] |   2.000000 |   1.500000 |
+-------------------+------------+------------+

|         Event         | Counter | HWThread 0 | HWThread 1 |
|   INSTR_RETIRED_ANY   |  FIXC0  |       3000 |       1000 |
| CPU_CLK_UNHALTED_CORE |  FIXC1  |       1500 |        500 |
|      CAS_COUNT_RD     | MBOX0C0 |         10 |      -     |
|      CAS_COUNT_RD     | MBOX1C0 |         30 |          0 |

|          Event         | Counter |  Sum |  Min |  Max |  Avg |
| INSTR_RETIRED_ANY STAT |  FIXC0  | 4000 | 1000 | 3000 | 2000 |

|            Metric           | HWThread 0 | HWThread 1 |
|     Runtime (RDTSC) [s]     |     2.0000 |     1.5000 |
|             CPI             |     0.5000 |        nan |
| Memory bandwidth [MBytes/s] |   250.0000 |          0 |

|          Metric          |   Sum  |   Min  |   Max  |   Avg  |
| Runtime (RDTSC) [s] STAT | 3.5000 | 1.5000 | 2.0000 | 1.7500 |
"""
_ROWS = [re.sub(r" *\| *", ",", row).lstrip(",") for row in LIKWID.splitlines() if row.startswith("|")]
LIKWID_CSV = "\n".join(["TABLE,Region solve,Group 1 Raw,MEM,5", *_ROWS])
