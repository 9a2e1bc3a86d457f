"""The names that compilers and portability libraries give to GPU kernels, in the user's own terms."""

import re
from collections.abc import Callable

from perfloom.names.demangling import demangled
from perfloom.names.templates import (
    LAMBDA,
    arguments,
    lambda_in,
    outside_brackets,
    own_name,
    without_parameters,
)

_LONGEST_PARSED = 20_000
_DESCRIPTOR = re.compile(r"(?:\.kd| \[clone \.kd\]| \(\.kd\))$")
_KOKKOS_PATTERN = re.compile(r"\bParallel(For|Reduce|Scan)\w*<")
# Any other argument of a policy is the tag that picks one of a functor's operators.
_KOKKOS_TRAIT = re.compile(
    r"|Cuda|HIP|SYCL|Device|Rank|IndexType|Schedule|LaunchBounds|\w*Occupancy|\w*Property\w*|int|long"
)
_KOKKOS_OWN = {
    "ViewValueFunctor": "View initialisation",
    "ViewFill": "View fill",
    "ViewCopy": "View copy",
    "ViewRemap": "View copy",
}
_LIBRARY_TYPE = re.compile(r"(?:const )?(?:cub|thrust|rocprim|hipcub|cuda|std|at|c10|RAJA|camp|sycl)::")
# Nsight Compute may print no namespaces, and the libraries' own types are then told by name.
_BARE_LIBRARY_TYPE = re.compile(
    r"(?i)policy|iterator|_ptr|_t$|^T\d+$|^tuple|^NullType|config|identity|^cuda_"
)
_PLAIN_TYPE = re.compile(
    r"(?:const |unsigned |signed )*(?:bool|char|short|int|long|float|double|void|true|false)\b|[(\d-]"
)
_PYTORCH_OPERATION = re.compile(
    r"(\w+?)_kernel(?:_impl|_cuda)?\b|CUDAFunctor(?:OnSelf|OnOther)?_(\w+)"
    r"|\b(?!Binary|[AB]Unary)(\w+?)(?:Functor|Ops|_functor)\b"
)


def without_descriptor(name: str) -> str:
    """AMD's tools name a kernel by its descriptor, which has a suffix."""
    return _DESCRIPTOR.sub("", name) if name.endswith(("kd", "kd]", "kd)")) else name


def readable_kernel(name: str) -> str | None:
    """None for a name, already demangled, that follows none of the known schemes."""
    if len(name) > _LONGEST_PARSED or not _MAY_BE_KERNEL.search(name):
        return None
    for pattern, spell in _SCHEMES:
        if (found := pattern.search(name)) and (spelled := spell(found)):
            return spelled
    return None


def kernel_key(name: str) -> str:
    """Equal for one kernel in any tool's spelling: with or without namespaces, casts and parameters."""
    text = demangled(without_descriptor(name)).removeprefix("void ")[:_LONGEST_PARSED]
    text = re.sub(r"(?:\(anonymous namespace\)|<?unnamed>|\b\w+)::", "", text)
    text = re.sub(r" ?\(instance (\d+)\)\]", r"#\1}", text).replace("[lambda", "{lambda")
    text = without_parameters(text)
    text = re.sub(r"\b(\d+)[ul]+\b", r"\1", re.sub(r"\btrue\b", "1", re.sub(r"\bfalse\b", "0", text)))
    return re.sub(r"\bconst\b|\bvoid\b|\s", "", text)


def _function(symbol: str) -> str:
    """From a C++ symbol, or a Fortran compiler's name for a procedure."""
    if symbol in ("_QQmain", "MAIN_", "MAIN__"):
        return "main program"
    if procedure := re.fullmatch(r"__([a-z0-9_]+)_MOD_([a-z0-9_]+)", symbol):
        return "::".join(procedure.groups())
    if procedure := re.fullmatch(r"_Q(?:M([a-z0-9_]+))?(?:[SF][a-z0-9_]*)*P([a-z0-9_]+)", symbol):
        return "::".join(filter(None, procedure.groups()))
    return own_name(demangled(symbol), 2) or symbol


def _at_line(found: re.Match[str]) -> str:
    return f"{_function(found['function'])}, line {found['line']}"


def _gcc(found: re.Match[str]) -> str:
    return f"{_function(found['function'])}, region #{found['number']}"


def _cray(found: re.Match[str]) -> str:
    return f"{'::'.join(reversed(found['function'].rstrip('_').split('$')))}, line {found['line']}"


def _body(text: str, construct: str) -> str | None:
    found = lambda_in(text)
    return found and f"{found[0]}: {construct + ' ' if construct else ''}lambda #{found[1]}"


def _kokkos(found: re.Match[str]) -> str | None:
    pattern = _KOKKOS_PATTERN.search(found.string)
    if not pattern:
        return None
    functor, policy, *_ = *arguments(found.string, pattern.end()), ""
    while own_name(functor) == "CombinedFunctorReducer" and "<" in functor:
        functor = arguments(functor, functor.index("<") + 1)[0]
    name = own_name(functor)
    if name in _KOKKOS_OWN:
        return f"Kokkos internal: {_KOKKOS_OWN[name]}"
    shape = {"TeamPolicy": " team", "MDRangePolicy": " MDRange"}.get(own_name(policy), "")
    if not name or LAMBDA.search(outside_brackets(functor, "<(")) or name.startswith("__nv_"):
        return _body(functor, f"parallel_{pattern[1].lower()}{shape}")
    traits = arguments(policy, policy.find("<") + 1) if "<" in policy else []
    tags = [own_name(trait) for trait in traits if not _KOKKOS_TRAIT.fullmatch(own_name(trait))]
    if inner := lambda_in(functor):  # a wrapper of the application's own around its lambdas
        return f"{inner[0]}: {name} lambda #{inner[1]}"
    return name + "".join(f" [{tag}]" for tag in tags[:1])


def _users_type(text: str, start: int) -> str | None:
    """The first template argument, at any depth, that is no library's type and no number."""
    pending = arguments(text, start)
    for argument in pending:
        if _LIBRARY_TYPE.match(argument):
            pending += arguments(argument, argument.index("<") + 1) if "<" in argument else []
        elif (
            argument and not _PLAIN_TYPE.match(argument) and not _BARE_LIBRARY_TYPE.search(own_name(argument))
        ):
            return own_name(argument)
    return None


def _raja(found: re.Match[str]) -> str | None:
    construct = "forall" if "forall" in found[0] else "launch" if "launch_" in found[0] else "kernel"
    functor = _users_type(found.string, found.end())
    return _body(found.string, construct) or (functor and f"{functor}: {construct}")


def _thrust(found: re.Match[str]) -> str:
    text, algorithm = found.string, found["algorithm"]
    if algorithm == "_kernel_agent" and (agent := re.search(r"(\w+)Agent<", text)):
        algorithm = agent[1]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"^Device|_?[Kk]ernel$", "", algorithm)).lower()
    words = "for_each" if words in ("static", "parallel_for") else words
    title = f"{'thrust' if 'thrust::' in text else found['library'] or 'cub'}::{words}"
    if inner := lambda_in(text):
        return f"{inner[0]}: {title} lambda #{inner[1]}"
    builtin = re.search(r"\b(?:plus|minus|multiplies|divides|maximum|minimum|less|greater|negate)\b", text)
    functor = _users_type(text, found.end()) or (builtin and builtin[0])
    return f"{title} [{functor}]" if functor else title


def _sycl(found: re.Match[str]) -> str | None:
    text = found.string[found.end() :]
    if "Kokkos::" in text and (spelled := _kokkos(found)):
        return spelled
    if inner := lambda_in(text):
        if inner[0].startswith("handler::"):
            return f"SYCL internal: {inner[0].removeprefix('handler::')}"
        # A command group is a lambda around the kernel, and it is the groups that are counted.
        group = re.search(r"handler ?&\)(?:#| \(instance )(\d+)", text)
        return f"{inner[0]}: lambda #{group[1] if group else inner[1]}"
    if "sycl::" in text:
        return _users_type(text, text.find("<") + 1)
    return own_name(text, 2) if "handler" in text else None


def _pytorch(found: re.Match[str]) -> str | None:
    inside = ", ".join(arguments(found.string, found.end()))
    names = [next(filter(None, each.groups())) for each in _PYTORCH_OPERATION.finditer(inside)]
    names = [name for name in names if name not in ("gpu", "launch") and not name.startswith("gpu_")]
    kind = "reduce" if found["kind"].startswith("reduce") else "elementwise"
    return f"{names[0].removesuffix('_tensor_scalar')} ({kind})" if names else None


def _inductor(found: re.Match[str]) -> str:
    kinds = {"poi": "pointwise", "red": "reduction", "per": "reduction", "tem": "template", "for": "foreach"}
    return f"{kinds[found[1]]} {found[2].strip('_')} #{found[3]}"


def _numba(found: re.Match[str]) -> str:
    return re.sub(r"\$\d+$", "", found[1].rpartition("::")[2])


_SYMBOL = r"(?P<function>[\w$.]{1,1000}?)"
_SCOPE = r"^(?:void )?(?:\w+::)*"
_SCHEMES: tuple[tuple[re.Pattern[str], Callable[[re.Match[str]], str | None]], ...] = tuple(
    (re.compile(pattern), spell)
    for pattern, spell in (
        (rf"^__omp_offloading_[0-9a-f]+_[0-9a-f]+_{_SYMBOL}_l(?P<line>\d+)(?:_\w*)?$", _at_line),
        (rf"^(?:nvkernel|__nv)_{_SYMBOL}_F\d+L(?P<line>\d+)_\d+_?$", _at_line),
        (rf"^{_SYMBOL}_(?P<line>\d+)_gpu$", _at_line),
        (rf"^{_SYMBOL}_(?P<line>\d+)_gpu__?red$", lambda found: _at_line(found) + " (reduction)"),
        (rf"^{_SYMBOL}\$ck_L(?P<line>\d+)_\d+", _cray),
        (rf"^{_SYMBOL}\$_omp_fn\$(?P<number>\d+)$", _gcc),
        (rf"{_SCOPE}(?:cuda|hip)_parallel_launch_\w+<", _kokkos),
        (rf"{_SCOPE}(?:forallp?_(?:cuda|hip)_kernel|(?:Cuda|Hip)KernelLauncher\w*)<", _raja),
        (rf"{_SCOPE}launch_\w*global_fcn\w*<", _raja),
        (r"^typeinfo name for (?=.*(?:sycl::|Kokkos::))", _sycl),
        (r"^(?:void )?(?P<library>cub|thrust|rocprim)::(?:\w+::)*(?P<algorithm>\w*[Kk]ernel\w*)<", _thrust),
        (r"^(?:void )?(?P<library>)(?P<algorithm>Device[A-Z]\w+Kernel|_kernel_agent)<", _thrust),
        (rf"{_SCOPE}(?P<kind>\w*elementwise|reduce)_kernel<(?=.*(?:at::|TensorIterator|Functor))", _pytorch),
        (r"^(?:void )?(?:cutlass::)?Kernel2?<(cutlass_\w+)>", lambda found: found[1]),
        (r"^triton_(poi|red|per|tem|for)_fused_(\w+)_(\d+)$", _inductor),
        (r"^(\w+?)_0d1d(?:\d+[dce]*)*$", lambda found: found[1]),
        (r"^(?:void )?([\w:$]+)\[(?:abi:)?v\d+[,\]]", _numba),
        (r"^(?:void )?cudapy::([\w:$]+)\(", _numba),
        (r"^cupy_(\w+?)__(?:\w+_)?([a-z]+\d*)$", lambda found: f"cupy.{found[1]} ({found[2]})"),
        (r"^__amd_rocclr_(copy|fill)\w*$", lambda found: f"runtime {found[1]} ({found[0][13:]})"),
    )
)
_MAY_BE_KERNEL = re.compile(
    r"ernel|_gpu|launch_|\$(?:ck_L|_omp)|^(?:__omp_off|__nv_|__amd_|typeinfo|triton_|cupy_)"
    r"|_0d1d|cudapy|\[(?:abi:)?v\d"
)
