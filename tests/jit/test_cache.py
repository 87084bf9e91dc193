"""The kernel cache, tested on a copy of `rvsel/jit` in a package of its own, with a new process for each job."""

import ast
import os
import shutil
import subprocess
import sys

import pytest

from rvsel.jit.dependencies import PACKAGE_DIRECTORY, find_imported_modules

KERNEL_SOURCE = """
from rvsel.jit import disable_refcounting, kernel
{import_statement}

@disable_refcounting
@kernel
def scale_value(value):
    return {factor_expression} * value

@kernel
def scale_twice(value):
    return scale_value(scale_value(value))
"""
JOB_SOURCE = """
{preamble}
from rvsel.numerics import scaling
for name in {kernel_names}:
    kernel = getattr(scaling, name)
    print(kernel({argument}), "cached" if kernel.stats.cache_hits else "compiled")
"""


class Installation:
    def __init__(self, directory):
        self.directory = directory
        self.package = directory / "rvsel"
        self.cache_directory = directory / "cache"
        self.environment = os.environ | {"RVSEL_CACHE_DIR": str(self.cache_directory), "PYTHONDONTWRITEBYTECODE": "1"}
        self.last_stderr = ""
        shutil.copytree(PACKAGE_DIRECTORY / "jit", self.package / "jit", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(PACKAGE_DIRECTORY / "atomic_files.py", self.package)
        shutil.copy(PACKAGE_DIRECTORY / "errors.py", self.package)
        self.write_module("__init__", "")
        self.write_module("numerics/__init__", "")
        self.write_factor(2)
        self.write_kernel("from rvsel.numerics.factor import FACTOR", "FACTOR")

    def write_module(self, name, source):
        path = self.package / f"{name}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(source)

    def write_factor(self, factor):
        self.write_module("numerics/factor", f"FACTOR = {factor}\n")

    def write_kernel(self, import_statement, factor_expression):
        source = KERNEL_SOURCE.format(import_statement=import_statement, factor_expression=factor_expression)
        self.write_module("numerics/scaling", source)

    def run_job(self, argument=3, kernel_names=("scale_value",), preamble=""):
        """Return each kernel's result, and whether it was compiled or loaded from the cache."""
        source = JOB_SOURCE.format(preamble=preamble, kernel_names=kernel_names, argument=argument)
        process = subprocess.run(
            [sys.executable, "-c", source], cwd=self.directory, env=self.environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        self.last_stderr = process.stderr
        return ", ".join(process.stdout.splitlines())


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


def test_a_kernel_is_compiled_once_for_each_argument_type(installation):
    outputs = [installation.run_job(argument) for argument in (3, 0.5, 3, 0.5)]
    assert outputs == ["6 compiled", "1.0 compiled", "6 cached", "1.0 cached"]
    assert installation.last_stderr == ""


def test_a_new_kernel_links_a_cached_kernel(installation):
    kernel_names = ("scale_value", "scale_twice")
    assert installation.run_job() == "6 compiled"
    assert installation.run_job(kernel_names=kernel_names) == "6 cached, 12 compiled"
    assert installation.run_job(kernel_names=kernel_names) == "6 cached, 12 cached"


@pytest.mark.parametrize(
    ("import_statement", "factor_expression"),
    [
        ("from rvsel.numerics.factor import FACTOR", "FACTOR"),
        ("from rvsel.numerics import (  # a comment (in parentheses)\n    factor as constants,\n)", "constants.FACTOR"),
        ("import os, rvsel.numerics.factor", "rvsel.numerics.factor.FACTOR"),
        ("from rvsel import reexport", "reexport.FACTOR"),
        ("from . import factor", "factor.FACTOR"),
        ("from ..reexport import *", "FACTOR"),
        ("if True: from rvsel.numerics import \\\n    FACTOR", "FACTOR"),
    ],
)
def test_a_change_in_an_imported_module_recompiles(installation, import_statement, factor_expression):
    installation.write_module("reexport", "from rvsel.numerics.factor import FACTOR\n")
    if "if True" in import_statement:
        installation.write_module("numerics/__init__", "from .factor import FACTOR\n")
    installation.write_kernel(import_statement, factor_expression)
    assert installation.run_job() == "6 compiled"
    installation.write_factor(5)
    assert installation.run_job() == "15 compiled"


def test_a_change_in_an_unrelated_module_keeps_the_cache(installation):
    installation.run_job()
    installation.write_module("numerics/unrelated", "VALUE = 1\n")
    assert installation.run_job() == "6 cached"


def test_every_import_in_the_package_is_a_dependency():
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        expected = {node.module for node in nodes if node.module.startswith("rvsel")}
        module = ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts).removesuffix(".__init__")
        assert expected <= find_imported_modules(module), module


def test_private_numba_interfaces_are_confined_to_the_cache_module():
    """The SIMD modules use `numba.core.cgutils`, as numba's guide to writing extensions does."""
    importers = {
        path.relative_to(PACKAGE_DIRECTORY).as_posix()
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if "numba.core" in path.read_text().replace("from numba.core import cgutils\n", "")
    }
    assert importers == {"jit/cache.py"}


@pytest.mark.parametrize(
    "preamble",
    [
        "import numba.core.compiler as compiler; del compiler.CompileResult._rebuild, compiler.CompileResult._reduce",
        "import numba.core.codegen as codegen; del codegen.CPUCodegen.magic_tuple",
        "import pickle; pickle.loads = lambda payload, loads=pickle.loads: "
        "loads(payload)[:1] if b'scale_value' in payload else loads(payload)",
    ],
    ids=["serialization removed", "key removed", "layout changed"],
)
def test_a_failing_private_interface_compiles_without_the_cache(installation, preamble):
    installation.run_job()
    output = installation.run_job(kernel_names=("scale_value", "scale_twice"), preamble=preamble)
    assert output == "6 compiled, 12 compiled"
    assert installation.last_stderr.count("kernel cache does not work") == 1


def test_reading_the_cache_writes_nothing(installation):
    installation.run_job()
    paths = [installation.cache_directory, *installation.cache_directory.iterdir()]
    modification_times = [path.stat().st_mtime_ns for path in paths]
    installation.cache_directory.chmod(0o555)
    assert installation.run_job() == "6 cached"
    assert [path.stat().st_mtime_ns for path in paths] == modification_times


@pytest.mark.parametrize(
    "corrupt", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"??" + data[101:]]
)
def test_a_corrupt_file_is_recompiled_and_replaced(installation, corrupt):
    installation.run_job()
    [path] = installation.cache_directory.iterdir()
    path.write_bytes(corrupt(path.read_bytes()))
    assert [installation.run_job(), installation.run_job()] == ["6 compiled", "6 cached"]


def test_without_a_writable_directory_each_job_compiles(installation):
    installation.cache_directory.touch()  # unlike permissions, a file at that path stops root too
    assert [installation.run_job(), installation.run_job()] == ["6 compiled", "6 compiled"]


def test_a_read_only_installation_falls_back_to_the_user_cache(installation, tmp_path):
    del installation.environment["RVSEL_CACHE_DIR"]
    installation.environment["XDG_CACHE_HOME"] = str(tmp_path / "home")
    (installation.package / "__pycache__").touch()
    assert [installation.run_job(), installation.run_job()] == ["6 compiled", "6 cached"]
    assert len(list((tmp_path / "home" / "rvsel").iterdir())) == 1
