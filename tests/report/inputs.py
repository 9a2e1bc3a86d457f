"""Small runs whose figures are known by construction."""

import perfloom as pf
from tests.support.builders import TraceBuilder
from tests.support.kernel_reports import loaded, raw_csv

MS = 1_000_000


def late_sender(work="prepare"):
    """Of 100 ms, rank 1 waits the first 60 for rank 0, and then computes."""
    builder = TraceBuilder(2)
    builder[0].call(work, 60 * MS)
    builder[0].send(1, size=3000)
    builder[1].receive(0, 60 * MS, size=3000)
    builder[1].call("solve", 40 * MS)
    return builder.build()


def kernels(folder, name="axpy", *others, **more):
    """The first has 200 GFLOP/s at 0.25 FLOP a byte, which is 80% of DRAM's peak of 1 TB/s."""
    counts = {f"dram__bytes_{way}.sum": 4 * 10**8 for way in ("read", "write")}
    for operation in ("add", "mul", "fma"):
        counts[f"smsp__sass_thread_inst_executed_op_f{operation}_pred_on.sum"] = 5 * 10**7
    (folder / "ncu.csv").write_text(raw_csv([(name, loaded(dram=80, **counts, **more)), *others]))
    return pf.read(folder / "ncu.csv")
