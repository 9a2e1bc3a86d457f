"""Finds the user's own function among the template arguments of a library's kernel."""

import re

# GNU's spelling, Nsight's, LLVM's, and Clang's for a lambda that has no name to link by.
LAMBDA = re.compile(r"[{\[]lambda\b|'lambda\d*'|\$_\d+")
_NUMBERED = re.compile(r"#(\d+)\}|\(instance (\d+)\)\]|'lambda(\d*)'|\$_(\d+)")
# nvcc wraps a lambda that the host passes on in a type that holds the function's address and a count.
_WRAPPED = re.compile(r"__nv_dl_(?:trailing_return_)?tag<")
_ANONYMOUS = re.compile(r"(?:\(anonymous namespace\)|<?unnamed>|_GLOBAL__N_\w+)::")
_ADDRESS = re.compile(r"&\((?:\w+ )?([\w:]+(?:<[^()]*>)?)\([^()]*\)\)")
_MARK = re.compile(r"[<(\[{>)\]},]")


def arguments(text: str, start: int) -> list[str]:
    """Those of the list whose opening bracket is just before `start`."""
    found, depth = [], 0
    for mark in _MARK.finditer(text, start):
        if mark[0] in "<([{":
            depth += 1
        elif depth == 0:
            found.append(text[start : mark.start()].strip())
            start = mark.end()
            if mark[0] != ",":
                return found
        elif mark[0] != ",":
            depth -= 1
    return [*found, text[start:].strip()]


def outside_brackets(text: str, opening: str = "<([{") -> str:
    """Without the bracketed parts that open with one of these."""
    kept, depth, start = [], 0, 0
    for mark in _MARK.finditer(text):
        if mark[0] in (opening if depth == 0 else "<([{"):
            kept += [text[start : mark.start()]] * (depth == 0)
            depth += 1
        elif depth and mark[0] in ">)]}":
            depth, start = depth - 1, mark.end()
    return "".join(kept) + ("" if depth else text[start:])


def without_parameters(text: str) -> str:
    """Without casts too. A function that is a template's argument stays, though GNU puts it in brackets."""
    return outside_brackets(_ADDRESS.sub(r"&\1", text), "(")


def own_name(text: str, scopes: int = 1) -> str:
    """The last parts of a qualified name, without return type and arguments."""
    words = outside_brackets(_ANONYMOUS.sub("", text)).replace(" const", "").replace("&", " ").split()
    return "::".join(words[-1].strip(":*").split("::")[-scopes:]) if words else ""


def lambda_in(text: str) -> tuple[str, int] | None:
    """The function that holds the first lambda in the text, and the number of its innermost lambda."""
    if wrapped := _WRAPPED.search(text):
        tag = arguments(text, wrapped.end())
        if len(tag) > 2 and (number := re.search(r"\d{1,6}", tag[-1])):
            return own_name(re.sub(r"^&?\(?&?", "", tag[1]).removesuffix(")"), 2), int(number[0])
    first = LAMBDA.search(text)
    if not first:
        return None
    starts = [0]
    for mark in _MARK.finditer(text, 0, first.start()):
        if mark[0] in "<([{":
            starts.append(mark.end())
        elif mark[0] == ",":
            starts[-1] = mark.end()
        elif len(starts) > 1:
            starts.pop()
    numbers = list(_NUMBERED.finditer(arguments(text, starts[-1])[0]))
    return own_name(text[starts[-1] : first.start()], 2), _number(numbers[-1]) if numbers else 1


def _number(found: re.Match[str]) -> int:
    gnu, nsight, llvm, clang = (None if group is None else group[:6] for group in found.groups())
    if llvm is not None:
        return int(llvm) + 2 if llvm else 1
    return int(clang) + 1 if clang else int(gnu or nsight or 1)
