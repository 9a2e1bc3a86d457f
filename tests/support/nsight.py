"""Small exports and CSV reports of Nsight Systems."""

import lzma
import sqlite3
from contextlib import closing

from tests.support import DATA
from tests.support.gpu import global_id, write_export

GPU = """\
Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,Bytes (MB),Throughput (MB/s),SrcMemKd,DstMemKd,Device,Ctx,Strm,Name
3000,1500,5,64,1,1,128,1,1,16,,,,,Tesla T4 (1),1,7,"axpy(int, float *)"
5000,2000,6,,,,,,,,0.000,4.000,Device,Pageable,Tesla T4 (1),1,7,[CUDA memcpy Device-to-Host]
"""  # noqa: E501
API = """\
Start (ns),Duration (ns),Name,Result,CorrID,Pid,Tid,T-Pri,Thread Name
1000,1500,cudaLaunchKernel,0,5,40,40,20,app
1000,1500,cudaLaunchKernel,0,5,40,40,20,app
"""
RANGES = """\
Start (ns),End (ns),Duration (ns),Name,PID,TID,Lvl
500,9000,8500,:step,40,40,0
"""
LAUNCHES = """\
API Start (ns),API Dur (ns),Kernel Start (ns),Kernel Dur (ns),PID,TID,DevId,API Function,Kernel Name
1000,1500,3000,1500,40,40,1,cudaLaunchKernel,"axpy(int, float *)"
"""
PROJECTIONS = """\
Name,Projected Start (ns),Projected Duration (ns),Orig Start (ns),Orig Duration (ns),Style,PID,TID
:step,3000,4000,500,8500,PushPop,40,40
"""
RING = DATA / "nsight" / "ring.sqlite.xz"
MAIN, WORKER = global_id(50, 50), global_id(50, 49)


def call(name, start, end, tid=MAIN, **more):
    return {"start": start, "end": end, "globalTid": tid, "nameId": name, **more}


def nvtx(text, start, end, kind=59, tid=MAIN, **more):
    return {"start": start, "end": end, "globalTid": tid, "eventType": kind, "text": text, **more}


def on_gpu(start, end, pid=50, device=1, **more):
    return {
        "start": start,
        "end": end,
        "globalPid": global_id(pid),
        "deviceId": device,
        "streamId": 7,
        **more,
    }


def cuda_export(path):
    sizes = {"gridX": 4, "gridY": 2, "gridZ": 1, "blockX": 32, "blockY": 1, "blockZ": 1}
    return write_export(
        path,
        CUPTI_ACTIVITY_KIND_RUNTIME=[
            call("cudaLaunchKernel_v7000", 10, 20, correlationId=5, eventClass=0),
            call("cudaLaunchKernel", 10, 20, correlationId=5, eventClass=67),
            call("cuLaunchKernel", 12, 18, correlationId=5, eventClass=1),
        ],
        CUPTI_ACTIVITY_KIND_KERNEL=[on_gpu(25, 40, demangledName="axpy(float *)", correlationId=5, **sizes)],
        CUPTI_ACTIVITY_KIND_MEMCPY=[on_gpu(41, 44, bytes=64, copyKind=2, srcKind=2, dstKind=0)],
        CUPTI_ACTIVITY_KIND_MEMSET=[on_gpu(45, 46, bytes=8)],
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION=[on_gpu(21, 47, device=0, syncType=3)],
        NVTX_EVENTS=[
            nvtx(None, 5, 50, textId="step, op_id = 7"),
            nvtx("checkpoint", 30, None, 34, int64Value=12),
            nvtx("load", 0, 30, 60),
            nvtx("store", 20, None, 60),
            nvtx("a domain", 0, None, 75),
        ],
        OSRT_API=[
            call("ioctl", 13, 14),
            call("write", 22, 24),
            call("poll", 0, 9, WORKER),
            call("wait4", 0, 99, global_id(8, 8)),
        ],
        ANALYSIS_DETAILS=[{"duration": 60}],
    )


def edited_ring(path, *statements):
    path.write_bytes(lzma.decompress(RING.read_bytes()))
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join(statements))
    return path
