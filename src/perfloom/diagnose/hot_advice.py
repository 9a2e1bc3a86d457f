"""What to do about a costly function. A library's cannot be tuned, only called less."""

import re

from perfloom.model.frames import Kind
from perfloom.names import canonical_name

_BY_KIND = {
    Kind.PLACEHOLDER: "Find out what runs here: instrument more functions, or use a sampling profiler.",
    Kind.API: "The host waits for the GPU or its driver here. Speed up the kernels and copies that precede "
    "this call, make fewer such calls, or give the host work to do meanwhile.",
    Kind.COPY: "Keep the data on the GPU between kernels, and copy what must move from pinned memory.",
    Kind.KERNEL: "Profile this kernel with Nsight Compute or rocprof to see which hardware limit it meets.",
}
# For the whole of a canonical name. glibc adds the processor's features, as in __memcpy_avx_unaligned.
_BY_NAME = (
    (r"(?:cuda|cu|hip)(?:Malloc|Free|Mem[Acs]|Launch|[A-Z]\w+Synchronize)\w*", _BY_KIND[Kind.API]),
    (
        r"_*(?:int_)?(?:malloc(?:_consolidate)?|calloc|realloc|free|s?brk|m(?:un)?map(?:64)?)"
        r"|operator (?:new|delete)(?:\[\])?|\w*page_fault|clear_page\w*",
        "This is the cost of getting memory. Allocate outside the loops and reuse the buffers.",
    ),
    (
        r"_*mem(?:cpy|move|set)(?:_(?:avx|evex|sse|erms|sve|a64fx|generic)\w*)?",
        "This copies or clears memory. Work in place, swap pointers, or pass references.",
    ),
    (
        r"p?(?:read|write)(?:v|64)?|f(?:read|write|flush|sync)|_*v?f(?:printf|scanf)(?:_internal)?",
        "This is input or output. Move less data, in larger pieces and in a binary format.",
    ),
    (
        r"_*pthread_(?:mutex_(?:un)?lock|spin_lock|cond_(?:timed)?wait|barrier_wait|join)"
        r"|_*(?:lll_lock_wait|futex_wait|sched_yield|(?:clock_)?nanosleep|u?sleep|waitpid|epoll_wait)"
        r"|R?[Ll]ock\.acquire|<method 'acquire' .*|<built-in method \w+\.(?:sleep|waitpid|select)>",
        "The thread waits here. Find what it waits for: a lock, another thread or another process.",
    ),
    (
        r"(?:cblas_|mkl_blas_(?:\w+_)?)?[sdcz]gem[mv](?:_\w+)?",
        "This is BLAS. Link one that is tuned for the processor, check its number of threads, and make "
        "fewer, larger calls.",
    ),
    (
        r"_*(?:ieee754_)?(?:exp|log|pow|sin|cos|sincos|tan|atan2?|tanh)f?(?:_(?:fma4?|avx2?|sse2))?",
        "This is the math library. Move calls out of the loops, multiply for small powers, or let the "
        "compiler use its vector forms.",
    ),
)
_GENERAL = (
    "Look for a cheaper algorithm or fewer calls first. Then check its inner loops for vectorisation and "
    "contiguous memory access."
)


def advice_for(name: str, kind: Kind) -> str:
    function = canonical_name(name)
    known = (advice for pattern, advice in _BY_NAME if re.fullmatch(pattern, function))
    return _BY_KIND.get(kind) or next(known, _GENERAL)
