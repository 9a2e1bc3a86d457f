"""Tells the files and kernels of libraries from the user's own."""

import re

from perfloom.names import short_name

_LIBRARY = re.compile(
    r"""
    ^/usr/(include|lib\w*)/ | /include/c\+\+/ | /lib/(gcc|clang)/ | /(site|dist)-packages/ | /opt/spack/
    | /targets/[\w-]+/include/ | /bin/+\.\./+include/ | /cuda[-/][\d.]+/include/ | ^/usr/local/cuda
    | /hpc_sdk/
    | /include/(crt|RAJA|camp|desul|umpire|chai|thrust|cub|cuda|cccl|cutlass|cute|mdspan|experimental|alpaka)/
    | /Eigen/src/ | /(Kokkos[A-Za-z]*|AMReX)_[^/]*\.(hpp|H)$
    | /(sm_\d+|device)_(\w+_)?(functions|intrinsics)\.h(pp)?$
    """,
    re.VERBOSE,
)


def is_library_file(path: str) -> bool:
    return _LIBRARY.search(path) is not None


def is_library_kernel(symbol: str) -> bool:
    """Without lines, only the name can tell."""
    return short_name(symbol).startswith(("cub::", "thrust::", "Kokkos internal"))
