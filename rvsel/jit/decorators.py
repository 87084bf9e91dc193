"""The decorators that mark a function for compilation."""

import numba

from rvsel.errors import UsageError
from rvsel.jit.cache import Function, attach_cache

if numba.config.DISABLE_JIT:
    raise UsageError("rvsel's kernels run only when compiled. Unset NUMBA_DISABLE_JIT before importing numba.")

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_FAST_MATH_FLAGS = {"reassoc", "contract", "nsz"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH_FLAGS, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL, and divides by zero as numpy does."""
    return attach_cache(numba.njit(function, **_OPTIONS))


def inline_early(function: Function) -> Function:
    """Like `inline`, but numba copies the body before it infers types, which can save stack accesses in a hot loop."""
    return numba.njit(function, inline="always")


def inline(function: Function) -> Function:
    """Compile a small `function` into each kernel that calls it."""
    return attach_cache(numba.njit(function, **_OPTIONS, forceinline=True))
