"""Files that users take for a profile that can be matched, and what to do with each."""

import re

from perfloom.formats.source import Source

_INSTRUMENTED = (
    "is a profile of clang's instrumentation, which has no lines or offsets; "
    "only BOLT's profiles and sample profiles can be matched"
)
_SAMPLES_AS_TEXT = "llvm-profdata merge --sample --text IN -o OUT"
_SIGNS = {
    rb"\s*\Z": "is empty",
    rb"PERFILE": "is perf's raw data: convert it with perf2bolt, or with llvm-profgen --format=text",
    rb"\x7fELF": "is a binary, not a profile",
    # The end of "SPROF42" and a byte for the layout, as one LEB128 number.
    rb"..\xd0\xb1\xf4\xc9\x94\xa8\x53": f"is a binary sample profile; convert it: {_SAMPLES_AS_TEXT}",
    rb"adcg\*704": f"is a sample profile for GCC; convert it: {_SAMPLES_AS_TEXT}",
    rb"\xfflprofi\x81|\x81[rR]forpl\xff|(?:#[^\n]*\n)?:(?:ir|fe|csir)\b": _INSTRUMENTED,
    rb"\d+:\d+:\d+\r?\n ": "is a sample profile with hashes for names; make it again without --use-md5",
}


def why_unusable(source: Source) -> str:
    """For a file that is none of the profiles that can be read."""
    causes = (cause for sign, cause in _SIGNS.items() if re.match(sign, source.head, re.DOTALL))
    return next(causes, "is not BOLT's fdata or YAML, nor one of LLVM's text sample profiles")
