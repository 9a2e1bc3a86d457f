import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfloom.names import labelled_name, short_name
from perfloom.names.kernels import kernel_key


def kokkos(pattern, functor, policy="Kokkos::RangePolicy<Kokkos::Cuda>"):
    driver = f"Kokkos::Impl::Parallel{pattern}<{functor}, {policy}, Kokkos::Cuda>"
    return f"void Kokkos::Impl::cuda_parallel_launch_local_memory<{driver} >({driver})"


GNU = kokkos("For", "heat::Solver::step(int, Kokkos::View<double**>)::{lambda(int)#3}")
NSIGHT = kokkos("For", "heat::Solver::step(int, Kokkos::View<double **>)::[lambda(int) (instance 3)]")
BARE = (
    "void cuda_parallel_launch_local_memory<ParallelFor<step(int, View<double **>)::[lambda(int) "
    "(instance 3)], RangePolicy<Cuda>, Cuda>>(T1)"
)
WRAPPED = "__nv_hdl_wrapper_t<false, false, __nv_dl_tag<void (*)(int), &(step(int)), 2u>, void (int)>"


@pytest.mark.parametrize(
    ("name", "short"),
    [
        (GNU, "Solver::step: parallel_for lambda #3"),
        (NSIGHT, "Solver::step: parallel_for lambda #3"),
        (BARE, "step: parallel_for lambda #3"),
        (kokkos("Scan", "pack()::'lambda0'(int)"), "pack: parallel_scan lambda #2"),
        (kokkos("For", "main::$_1", "Kokkos::TeamPolicy<>"), "main: parallel_for team lambda #2"),
        (kokkos("For", WRAPPED), "step: parallel_for lambda #2"),
        (kokkos("Reduce", "Kokkos::Impl::CombinedFunctorReducer<md::Force<3>, Sum, void>"), "Force"),
        (
            kokkos("For", "PairLJ<Kokkos::Cuda>", "Kokkos::RangePolicy<Kokkos::Cuda, Half<1> >"),
            "PairLJ [Half]",
        ),
        (kokkos("For", "Kokkos::Impl::ViewCopy<A, B>"), "Kokkos internal: View copy"),
        (
            "void RAJA::internal::CudaKernelLauncherFixed<256, RAJA::internal::LoopData<camp::tuple<long>, "
            "flux(double*)::{lambda(int, int)#2}>, Exec>(Data)",
            "flux: kernel lambda #2",
        ),
        ("__omp_offloading_fd00_1a2b__ZN4mesh6smoothEPdi_l120", "mesh::smooth, line 120"),
        ("__omp_offloading_10_2f__QMgridPrelax_l7.kd", "grid::relax, line 7"),
        ("nvkernel__Z4stepPd_F1L12_2", "step, line 12"),
        ("_ZN4mesh6smoothEPdi$_omp_fn$2", "mesh::smooth, region #2"),
        ("__grid_MOD_relax$_omp_fn$0", "grid::relax, region #0"),
        ("MAIN__$_omp_fn$1", "main program, region #1"),
        ("void cutlass::Kernel2<cutlass_80_simt_sgemm_nn>(T1::Params)", "cutlass_80_simt_sgemm_nn"),
        ("sweep_88_gpu__red", "sweep, line 88 (reduction)"),
        ("relax$grid_$ck_L41_2", "grid::relax, line 41"),
        ("_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE0_clES2_EUlNS0_2idILi1EEEE_", "main: lambda #2"),
        ("typeinfo name for sycl::_V1::detail::__pf_kernel_wrapper<Blur>", "Blur"),
        (
            "void thrust::cuda_cub::core::_kernel_agent<thrust::cuda_cub::__parallel_for::ParallelForAgent<"
            "thrust::cuda_cub::for_each_f<thrust::device_ptr<float>, Scale>, long>, long>(long)",
            "thrust::for_each [Scale]",
        ),
        ("triton_red_fused_sum_3", "reduction sum #3"),
        ("softmax_0d1d2de", "softmax"),
        ("cudapy::__main__::blur$241(Array<float, 2, C, mutable, aligned>)", "blur"),
        ("scale(double*, int) [clone .kd]", "scale"),
        ("void ops::<unnamed>::gather<float>(float *)", "ops::(anonymous)::gather"),
    ],
)
def test_readable_names(name, short):
    assert short_name(name) == short


@pytest.mark.parametrize("name", ["copy_to_gpu", "launch_kernels", "sum_kernel", "typeinfo name for Shape"])
def test_other_names_stay(name):
    assert short_name(name) == name


def test_a_label_is_added_if_it_says_more():
    assert labelled_name(BARE, "diffuse") == "step: parallel_for lambda #3 [diffuse]"
    assert labelled_name("axpy_kernel(int)", "axpy") == "axpy_kernel"


def test_one_kernel_has_one_key_in_every_spelling():
    assert kernel_key(GNU) == kernel_key(NSIGHT) == kernel_key(BARE) != kernel_key(GNU.replace("#3", "#4"))
    assert kernel_key("void tile<(int)32, (bool)1>(T1 *)") == kernel_key("_Z4tileILi32ELb1EEvPf")
    assert kernel_key("void tile<16>(float*)") != kernel_key("void tile<32>(float*)")
    each = "void each<&({}(float)), float>(float*)".format
    assert kernel_key("void each<&ops::add, float>(T2 *)") == kernel_key(each("ops::add"))
    assert kernel_key(each("add")) != kernel_key(each("scale"))


@given(st.sampled_from([GNU, BARE, kokkos("For", WRAPPED)]), st.integers(0, 300), st.integers(0, 300))
def test_a_name_with_a_piece_missing_still_has_a_short_one(name, start, length):
    damaged = name[: start + 1] + name[start + 1 + length :]
    assert short_name(damaged) and len(kernel_key(damaged)) <= len(damaged)


def test_real_names_keep_the_users_word_and_stay_apart(corpus):
    with (corpus / "gpu" / "kernel-names.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    for row in rows:
        short = short_name(row["name"])
        assert len(short) <= 60
        assert re.match(r"\w+", row["short_name_model_labelled"])[0] in short
    assert len({short_name(row["name"]) for row in rows}) == len(rows) - 1  # one has two spellings
