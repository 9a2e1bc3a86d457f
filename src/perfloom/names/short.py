"""Function names cut down to what tells them apart on a screen."""

import re

from perfloom.names.demangling import demangled
from perfloom.names.kernels import readable_kernel, without_descriptor

_OPERATOR = re.compile(
    r"\boperator\s*(?:\(\)|\[\]|<=>|->\*?|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%^&|!=<>])=?|[~,]"
    r"| (?:new|delete)(?:\[\])?)"
)
_TOKEN = re.compile(rf"{_OPERATOR.pattern}|\(anonymous namespace\)|[<>()]|\w+|.", re.DOTALL)
_SIGNATURE_END = re.compile(r"(?<=[\w>\])=+*/<-])\(.*\)(?: const| volatile| &&?| noexcept)*$", re.DOTALL)
_TYPE_WORDS = {
    "",
    "const",
    "inline",
    "long",
    "short",
    "signed",
    "static",
    "struct",
    "typename",
    "unsigned",
    "virtual",
}
# Profilers append the library or the source line in brackets.
_NOTE = re.compile(r" \[[^\[\]]*\]$")
_SYMBOL_SUFFIX = re.compile(r"[.@+][\w.@+]+$|_\[[kwij]\]$")
_ABI_TAG = re.compile(r"\[abi:\w+\]")
_LONGEST_NOTE = 500
_LONGEST_PARSED = 20_000


def short_name(name: str) -> str:
    """Demangles, and drops a C++ signature's return type, template arguments and parameters.

    A GPU kernel that a compiler or a library has named gets the user's name for it. Other names stay.
    """
    name = without_descriptor(name)
    spelled = demangled(name)
    if kernel := readable_kernel(spelled):
        return kernel
    if spelled != name and (suffix := _SYMBOL_SUFFIX.search(name[-_LONGEST_NOTE:])):
        return without_signature(spelled.removesuffix(suffix[0])) + suffix[0]
    name = spelled
    if noted := _NOTE.search(name[-_LONGEST_NOTE:]):
        function = name[: len(name) - len(noted[0])]
        return name if (short := without_signature(function)) == function else short
    return without_signature(name)


def labelled_name(name: str, label: str | None) -> str:
    """The short name, with a kernel's NVTX label if that says more."""
    short = short_name(name)
    return f"{short} [{label}]" if label and label not in short else short


def without_signature(name: str) -> str:
    if "[abi:" in name:
        name = _ABI_TAG.sub("", name)
    if "unnamed>::" in name:  # Nsight's spelling
        name = re.sub("<?unnamed>::", "(anonymous namespace)::", name)
    if len(name) > _LONGEST_PARSED or not (name.endswith(">") or _is_signature(name)):
        return name
    kept: list[str] = []
    depth = 0
    for token in _TOKEN.findall(name):
        if token in "<(":
            depth += 1
        elif token in ">)":
            depth -= 1
        elif depth == 0:
            kept.append("(anonymous)" if token == "(anonymous namespace)" else token)
    words = re.sub(r"( const| volatile| &&?| noexcept)+(?=$|::)", "", "".join(kept)).rstrip()
    *return_type, function = re.split(r"(?<!operator) +[*&]*", words)
    # Several words before the name make it a sentence, unless C++ allows them there.
    is_code = len({word.strip("*&") for word in return_type} - _TYPE_WORDS) <= 1
    return function if is_code and depth == 0 and function and ("::" in name or _is_signature(name)) else name


def _is_signature(name: str) -> bool:
    closed = name.rpartition(")")[2]
    if ")" not in name or closed.strip(" &") not in ("", "const", "volatile", "noexcept"):
        return False
    return _SIGNATURE_END.search(name) is not None
