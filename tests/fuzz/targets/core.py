"""Compression and encodings, queries and function names."""

import bz2
import gzip
import lzma
from functools import cache

from perfloom.cli.query import parse_query
from perfloom.formats.source import decode_name
from perfloom.names import canonical_name, short_name
from perfloom.names.kernels import kernel_key
from tests.fuzz import target
from tests.support.builders import profile_of

_QUERIES = [
    'MATCH ("*")->(p)->("+", q) WHERE p."name" STARTS WITH "so" AND NOT q IS LEAF OR q."time" >= 1.5e0',
    '{MATCH (2, p) WHERE p."name" =~ "m.*[a-z]{2}"} XOR {MATCH (".", p) WHERE p.("time") IS NOT NAN}',
    'MATCH (p)->(q) WHERE {p."depth" = -1} OR {q."file" IS NONE AND q."name" CONTAINS \'PI\'}',
    '[{"name": "main"}, "*", ["+", {"time": ["> 1", "!= inf"], "depth": 2}], 1]',
]
_NAMES = [
    "_ZN6Kokkos4Impl33cuda_parallel_launch_local_memoryINS0_11ParallelForIZ4mainEUliE_"
    "NS_11RangePolicyIJNS_4CudaEEEES5_EEEEvT_.kd",
    "void Kokkos::Impl::hip_parallel_launch_constant_memory<ParallelReduce<CombinedFunctorReducer<Dot<int>, "
    "Sum>, TeamPolicy<Tag, Cuda> > >()",
    "void RAJA::forall_cuda_kernel<256ul, __nv_dl_wrapper_t<__nv_dl_tag<void (*)(), &axpy, 2u>, int> >(int)",
    "void thrust::cuda_cub::core::_kernel_agent<ParallelForAgent<thrust::plus<Saxpy>, long> >(long)",
    "typeinfo name for run(sycl::queue&)::{lambda(sycl::handler&)#2}::operator()() const::'lambda0'(int)",
    "void at::native::vectorized_elementwise_kernel<4, CUDAFunctor_add<int>, $_3>(int) [lambda (instance 1)]",
    "__omp_offloading_10_2a__QMgridPstep_l42",
    "step$grid_$ck_L12_3",
    "triton_poi_fused_add_mul_0",
    "cupy_add__float64_float64",
    "[SAMPLE] std::vector<int>::operator[](unsigned long) const [{a.c} {12}]",
    "__grid_MOD_step._omp_fn.0.isra.1'2 <cycle 1>",
    "pmpi_allreduce_f08_@plt",
    "0x00007f12ab [libm.so.6]",
]


def _files(folder, contents):
    for number, content in enumerate(contents):
        (folder / str(number)).write_bytes(content)
        yield folder / str(number)


@target()
def packed_text(folder):
    text = "main;solve 3\r\nmain;é 4\r\n"
    packed = [pack(text.encode()) for pack in (gzip.compress, bz2.compress, lzma.compress)]
    encodings = ("utf-16", "utf-16-be", "utf-32", "utf-8-sig", "latin-1")
    return _files(folder, [*packed, *map(text.encode, encodings)])


@cache
def _profile():
    return profile_of({"main": 1, "main;solve": 2, "main;solve;MPI_Wait": 3, "main;io": 0})


def _query(path):
    # As Python decodes a command's arguments.
    parse_query(path.read_bytes().decode(errors="surrogateescape")).nodes(_profile())


@target(_query)
def query(folder):
    return _files(folder, map(str.encode, _QUERIES))


def _name(path):
    name = decode_name(path.read_bytes())
    assert all(isinstance(spell(name), str) for spell in (short_name, canonical_name, kernel_key))


@target(_name, native=True)
def function_name(folder):
    return _files(folder, map(str.encode, _NAMES))
