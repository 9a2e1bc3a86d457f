"""The symbols and the two logs of a Projections trace."""

STS = """\
PROJECTIONS_ID
VERSION 11.0
MACHINE "netlrts-linux-x86_64"
PROCESSORS 2
CHARE 0 "Main" -1
CHARE 1 "Grid<3>" 2
ENTRY CHARE 0 "start(CkArgMsg* m)" 0 0
ENTRY CHARE 1 "step(int n)" 1 0
EVENT 4 time step
EVENT 5 tick
STAT 9 residual
END
"""
FIRST = """\
6 100
2 4 0 110 -1 0 0 0 0 0 0 0 5
1 5 1 112 0 0 96 0
20 3 1 120 1 0 80 2 2
16 121 0
17 124 0
1 5 1 126 2 0 64 0
3 0 0 130 -1 0 0 5
2 4 1 140 1 0 80 0 0 0 5
3 0 1 150 1 0 0 5
7 200
"""
SECOND = """\
6 100
14 100 1
15 135 1
18 135 1
19 137 1
2 4 1 137 0 0 32 0 1 1 5
3 0 1 138 0 0 0 5
2 4 1 140 0 0 96 0 1 0 5
3 0 1 150 0 0 0 5
2 4 1 150 1 0 80 0 1 0 5
3 0 1 160 1 0 0 5
2 4 1 160 1 0 80 0 1 1 5
3 0 1 170 1 0 0 5
2 4 1 190 6240784 262145 0 0 1 1 5
7 200
"""
START, STEP = "Main::start(CkArgMsg* m)", "Grid<3>::step(int n)"
