"""Compile inner loops with numba, and cache their machine code."""

from rvsel.jit.cache import disable_refcounting, get_cache_directories
from rvsel.jit.decorators import inline, inline_early, kernel

__all__ = ["disable_refcounting", "get_cache_directories", "inline", "inline_early", "kernel"]
