"""The cache of compiled kernels. This is the only module that uses numba's private interfaces.

numba's own cache needs a writable directory even to read, lets concurrent jobs race on its index, and misses
a change to a kernel that another file calls. Here each compiled kernel is one file, written atomically and
named by everything that its machine code depends on.

The private interfaces only save time. If a call to one fails, the kernel is compiled without it.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numba
import numpy as np

from rvsel.atomic_files import AtomicFiles
from rvsel.jit.dependencies import PACKAGE_DIRECTORY, hash_module_sources

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def get_cache_directories() -> list[Path]:
    """Return the directories that are searched for compiled kernels. New kernels go to the first writable one."""
    if configured := os.environ.get("RVSEL_CACHE_DIR"):
        return [Path(configured)]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return [PACKAGE_DIRECTORY / "__pycache__" / "kernels", Path(user_cache) / "rvsel"]


def attach_cache(dispatcher: Any) -> Any:
    """Make the numba `dispatcher` load and save its machine code, and return it."""
    with _suppress_numba_errors():
        dispatcher._cache = _KernelCache(dispatcher.py_func, dispatcher._cache)
    return dispatcher


def disable_refcounting(dispatcher: Function) -> Function:
    """Compile a kernel that allocates no array without reference counts, which dominate the time of a tight loop."""
    with _suppress_numba_errors():
        from numba.core.cpu import CPUTargetOptions

        if hasattr(CPUTargetOptions, "_nrt"):  # an unknown option would fail later, during compilation
            dispatcher.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return dispatcher


@contextlib.contextmanager
def _suppress_numba_errors() -> Iterator[None]:
    try:
        yield
    except Exception:
        log.debug("A private interface of numba failed.", exc_info=True)
        _warn_once_of_cache_failure()


@functools.cache
def _warn_once_of_cache_failure() -> None:
    log.warning(
        "The kernel cache does not work with numba %s, so kernels are compiled in every run. Results are not "
        "affected. Reinstall rvsel with pip to get a supported version of numba.",
        numba.__version__,
    )


class _KernelCache:
    """Implements the two methods of numba's cache interface that matter, and delegates the rest to `null_cache`."""

    def __init__(self, function: Callable[..., Any], null_cache: Any) -> None:
        self._function = function
        self._null_cache = null_cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._null_cache, name)

    def load_overload(self, *arguments: Any, **keywords: Any) -> Any:
        with _suppress_numba_errors():
            return self._load_compile_result(*arguments, **keywords)
        return None

    def save_overload(self, *arguments: Any, **keywords: Any) -> None:
        with _suppress_numba_errors():
            self._save_compile_result(*arguments, **keywords)

    def _load_compile_result(self, signature: Any, context: Any) -> Any:
        from numba.core.runtime import rtsys

        file_name = self._make_file_name(signature, context.codegen())
        payload = None if file_name is None else _read_cache_file(file_name)
        if payload is None:
            return None
        rtsys.initialize(context)
        return _deserialize_compile_result(context, *pickle.loads(payload))

    def _save_compile_result(self, signature: Any, compile_result: Any) -> None:
        from numba.core.serialize import dumps

        file_name = self._make_file_name(signature, compile_result.codegen)
        if file_name is not None and not compile_result.library.has_dynamic_globals:
            _write_cache_file(file_name, dumps(compile_result._reduce()))

    def _make_file_name(self, signature: Any, codegen: Any) -> str | None:
        """Return None for a kernel outside the package, whose dependencies are unknown."""
        module = self._function.__module__
        source_digest = hash_module_sources(module)
        if source_digest is None:
            return None
        key = (
            module,
            source_digest,
            [_describe_type(argument_type) for argument_type in signature],
            codegen.magic_tuple(),
            (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__),
            numba.config.BOUNDSCHECK,
        )
        return f"{self._function.__qualname__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"


def _describe_type(numba_type: Any) -> object:
    """The name of a named tuple's type omits its field names, whose order the machine code depends on."""
    if not isinstance(numba_type, numba.types.BaseTuple):
        return str(numba_type)
    return str(numba_type), getattr(numba_type, "fields", None), [_describe_type(item) for item in numba_type.types]


def _deserialize_compile_result(context: Any, library: tuple[Any, ...], descriptor: Any, *remaining: Any) -> Any:
    """Defer parsing the bitcode, which takes most of the load time and is needed only to compile a caller."""
    from llvmlite.binding import parse_assembly, parse_bitcode
    from numba.core.compiler import CompileResult

    *library_header, (machine_code, bitcode) = library
    entry_point = parse_assembly(f'@"{descriptor.llvm_cpython_wrapper_name}" = global i8 0').as_bitcode()
    result = CompileResult._rebuild(context, (*library_header, (machine_code, entry_point)), descriptor, *remaining)
    if not hasattr(result.library, "_get_module_for_linking"):  # a caller would be linked to the placeholder
        raise AttributeError("CodeLibrary._get_module_for_linking")
    result.library._get_module_for_linking = functools.cache(lambda: parse_bitcode(bitcode))
    return result


def _read_cache_file(file_name: str) -> bytes | None:
    """Return the payload of the first copy whose checksum matches."""
    for directory in get_cache_directories():
        with contextlib.suppress(OSError):
            contents = (directory / file_name).read_bytes()
            payload = contents[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == contents[:_CHECKSUM_BYTES]:
                return payload
    return None


def _write_cache_file(file_name: str, payload: bytes) -> None:
    for directory in get_cache_directories():
        with contextlib.suppress(OSError), AtomicFiles() as files:
            files.open_file(directory / file_name).write(hashlib.sha256(payload).digest() + payload)
            files.commit()
            return
