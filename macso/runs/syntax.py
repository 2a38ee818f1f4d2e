'''Reads a module's source without importing it, and finds its syntax hash and its imports.

The syntax hash is a hash of the module's abstract syntax tree. Comments, docstrings, layout,
`if TYPE_CHECKING:` blocks and the version of Python do not change it. These two modules have the
same hash, but renaming `x` would give another:

    def double(x): return 2*x  # a comment

    def double(x):
        """Return twice the number."""
        return (2 * x)

`identity.py` follows the imports from module to module, and joins the hashes into a run's name.
Imports of installed libraries, such as torch, are not followed.
'''

import ast
import hashlib
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

from macso.system.errors import UserError
from macso.system.files import digest, file_digest, read_json, write_json

LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
THIS_FILES_SOURCE = Path(__file__).read_bytes()
Folders = tuple[Path, ...]  # searched for a user's modules, before Python's own path
# What an import statement may mean. `from a import b` gives ("a.b", "a"): it imports the module
# `a.b` if that exists, and otherwise the module `a`. `import a` gives ("a", "a").
Import = tuple[str, str]


class Module(NamedTuple):
    """What a run's name needs to know about a module.

    Attributes:
        imports: the modules that it imports, without installed libraries.
        empty: whether it has no code that runs, like an `__init__.py` with only a docstring.
    """

    syntax_hash: str
    imports: list[str]
    empty: bool = False


class _ParsedSource(NamedTuple):
    """What follows from a module's text alone, before its imports are looked up on the disk."""

    syntax_hash: str
    imports: list[Import]
    empty: bool


def read(module: str, folders: Folders = ()) -> Module:
    """Return a module's syntax hash and imports, without importing it."""
    path = _find(module, folders)
    if path is None:
        searched = ", ".join(map(str, folders)) or "the config's folder"
        raise UserError(f"found no module '{module}' in {searched} or among the installed packages")
    if _is_library(module, path):
        # A library is too large to parse, so the bytes of its whole package are hashed instead.
        top = _find(module.split(".")[0], folders) or path
        files = sorted(top.parent.rglob("*.py") if top.name == "__init__.py" else top.rglob("*.py"))
        return Module(digest([file_digest(file) for file in files or [top]]), [])
    if path.is_dir():
        return Module("", [], empty=True)
    if path.suffix != ".py":  # a compiled extension
        return Module(file_digest(path), [])
    parse = _parse_with_cache if is_macso(module) else _parse
    try:
        parsed = parse(module, path, path.read_bytes())
        imports = list(_followed_imports(module, parsed.imports, folders))
    except (SyntaxError, ValueError, ImportError) as error:
        raise UserError(f"{path}: {error}") from None
    return Module(parsed.syntax_hash, imports, parsed.empty)


def is_macso(module: str) -> bool:
    """Return whether a module belongs to macso."""
    return module.split(".")[0] == "macso"


def packages_above(module: str, folders: Folders) -> list[str]:
    """Return the packages whose `__init__.py` runs when a module is imported.

    A library's module has none here, because its hash already covers its whole package.
    """
    path = _find(module, folders)
    if path is None or _is_library(module, path):
        return []
    names = module.split(".")
    return [".".join(names[:count]) for count in range(1, len(names))]


def file_of(module: str, folders: Folders) -> tuple[str, Path] | None:
    """Return a module's relative path, such as `helpers/inner.py`, and its full path.

    Return None for an installed library, and for a module that has no file.
    """
    path = _find(module, folders)
    if path is None or path.is_dir() or _is_library(module, path):
        return None
    depth = module.count(".") + (2 if path.name == "__init__.py" else 1)
    return "/".join(path.parts[-depth:]), path


def _find(module: str, folders: Folders) -> Path | None:
    """Return a module's file, or the folder of a package that has no `__init__.py`."""
    package, _, name = module.rpartition(".")
    if package:
        above = _find_macso_package(package) if is_macso(package) else _find(package, folders)
        if above is None or not (above.is_dir() or above.name == "__init__.py"):
            return None
        stem = (above if above.is_dir() else above.parent) / name
        candidates = stem / "__init__.py", stem.with_name(f"{name}.py"), stem
        return next((path for path in candidates if path.exists()), None)
    if name == "macso":
        return Path(__file__).parents[1] / "__init__.py"
    spec = PathFinder.find_spec(name, [str(folder) for folder in folders])
    if not (spec and spec.origin) and name != "__main__":
        spec = find_spec(name) or spec
    if spec is None or not (spec.has_location or spec.submodule_search_locations):
        return None
    return Path(spec.origin or next(iter(spec.submodule_search_locations or ())))


@cache
def _find_macso_package(package: str) -> Path | None:
    return _find(package, ())


def _is_library(module: str, path: Path) -> bool:
    """Return whether a module is installed, and is therefore neither macso's nor the user's."""
    is_installed = "site-packages" in path.parts or "dist-packages" in path.parts
    return not is_macso(module) and (is_installed or any(map(path.is_relative_to, LIBRARY_FOLDERS)))


def _has_effect(node: object) -> bool:
    """Return False for a docstring, and for an `if TYPE_CHECKING:` block that has no `else`."""
    if isinstance(node, ast.If):
        only_for_types = ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
        return bool(node.orelse) or not only_for_types
    return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _as_json(node: object) -> object:
    """Return a syntax tree as lists and dicts, which are the same on every version of Python.

    Each version adds fields to the nodes, so empty fields are left out. So are the empty strings
    that some versions put in f-strings.
    """
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", *(piece for piece in map(_as_json, node.values) if piece != "''")]
    if isinstance(node, ast.AST):
        fields = {name: _as_json(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value != []}]
    if isinstance(node, list):
        return [_as_json(item) for item in node if _has_effect(item)]
    return node


def _imports_in(node: ast.AST, package: str) -> Iterator[Import]:
    """Yield the imports anywhere in a syntax tree. Relative imports start from ``package``."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        origin = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((f"{origin}.{alias.name}", origin) for alias in node.names)
    for child in filter(_has_effect, ast.iter_child_nodes(node)):
        yield from _imports_in(child, package)


def _followed_imports(module: str, imports: list[Import], folders: Folders) -> Iterator[str]:
    """Yield the modules that the imports mean, if they exist and are not installed libraries."""
    for submodule, origin in imports:
        if is_macso(module) and not is_macso(origin):
            continue  # torch is not part of macso, even if it is installed from a local folder
        name = submodule if _find(submodule, folders) else origin
        file = _find(name, folders)
        if file and not _is_library(name, file):
            yield name


def _parse(module: str, path: Path, source: bytes) -> _ParsedSource:
    tree = ast.parse(source)
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    is_empty = not any(map(_has_effect, tree.body))
    return _ParsedSource(digest(_as_json(tree)), list(_imports_in(tree, package)), is_empty)


def _parse_with_cache(module: str, path: Path, source: bytes) -> _ParsedSource:
    """Parse one of macso's modules. Every job needs them, so `__pycache__` keeps the result."""
    cache_file = path.parent / "__pycache__" / f"{path.stem}.syntax.json"
    key = hashlib.sha256(source + module.encode() + THIS_FILES_SOURCE).hexdigest()
    with suppress(PermissionError):  # the file may belong to another user
        if key in (cached := read_json(cache_file) or {}):
            return _ParsedSource(*cached[key])
    parsed = _parse(module, path, source)
    with suppress(OSError):  # the installation may be read-only
        write_json(cache_file, {key: parsed})
    return parsed
