"""Hash the source code that a module's kernels can depend on.

numba copies the functions and constants that a kernel uses into its machine code, so the cache key must change
with the kernel's module and with every module of rvsel that it imports, directly or transitively.

Every command runs this at start-up, and parsing the modules would take longer than loading their kernels. So import
statements are matched as text. A match in a comment or a string only adds a dependency, which is safe.
"""

import functools
import hashlib
import importlib.util
import re
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parent.parent
_PACKAGE = "rvsel"
_FROM_IMPORT_PATTERN = re.compile(rf"from +(\.[\w.]*|{_PACKAGE}[\w.]*) +import *(\((?:#.*|[^)])*\)|[^\n;]*)")
_PLAIN_IMPORT_PATTERN = re.compile(rf"import +(?:[\w. ]+, *)*{_PACKAGE}\b")
_COMMENT_PATTERN = re.compile(r"#.*")
_NAME_PATTERN = re.compile(r"\w+|\*")


@functools.cache
def hash_module_sources(module: str) -> str | None:
    """Return the digest of `module` and its transitive imports, or None if it is not a source file of rvsel."""
    if _find_source_file(module) is None:
        return None
    modules = [module]
    visited = {module}
    for importer in modules:
        new_modules = find_imported_modules(importer) - visited
        modules += new_modules
        visited |= new_modules
    return hashlib.sha256(b"".join(map(_hash_source, sorted(modules)))).hexdigest()


@functools.cache
def find_imported_modules(module: str) -> frozenset[str]:
    """Return the modules of rvsel that the import statements of `module` can reach directly."""
    source = _read_source(module).replace("\\\n", " ")
    if _PLAIN_IMPORT_PATTERN.search(source):  # it binds the root package, whose attributes reach any module
        return _list_modules(_PACKAGE)
    package = module if _is_package(module) else module.rpartition(".")[0]
    imported: set[str] = set()
    for relative_name, names in _FROM_IMPORT_PATTERN.findall(source):
        name = importlib.util.resolve_name(relative_name, package)
        if _find_source_file(name) is not None:
            imported.add(name)
        if _is_package(name):  # the imported names may be its submodules
            for member in _NAME_PATTERN.findall(_COMMENT_PATTERN.sub("", names)):
                imported |= _list_modules(name if member == "*" else f"{name}.{member}")
    return frozenset(imported)


@functools.cache
def _find_source_file(module: str) -> Path | None:
    root, *parts = module.split(".")
    if root != _PACKAGE:
        return None
    stem = "/".join([str(PACKAGE_DIRECTORY), *parts])
    return next((path for name in (f"{stem}.py", f"{stem}/__init__.py") if (path := Path(name)).is_file()), None)


@functools.cache
def _is_package(module: str) -> bool:
    path = _find_source_file(module)
    return path is not None and path.name == "__init__.py"


@functools.cache
def _list_modules(module: str) -> frozenset[str]:
    """Return `module` and, if it is a package, all modules below it. The result is empty if it is neither."""
    path = _find_source_file(module)
    if path is None:
        return frozenset()
    if not _is_package(module):
        return frozenset([module])
    relative_paths = (file.relative_to(path.parent).with_suffix("") for file in path.parent.rglob("*.py"))
    return frozenset(".".join((module, *file.parts)).removesuffix(".__init__") for file in relative_paths)


@functools.cache
def _read_source(module: str) -> str:
    path = _find_source_file(module)
    return "" if path is None else path.read_text(encoding="utf-8")


@functools.cache
def _hash_source(module: str) -> bytes:
    return hashlib.sha256(f"{module}\n{_read_source(module)}".encode()).digest()
