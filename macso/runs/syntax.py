"""What a module's source says, without importing it: a hash of its syntax, and what it imports.

Comments, docstrings, layout and the version of Python do not count.
"""

import ast
import hashlib
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from macso.system.errors import UserError
from macso.system.files import digest, file_digest, read_json, write_json

LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
THIS_CODE = Path(__file__).read_bytes()
Folders = tuple[Path, ...]  # searched for users' modules before Python's own path


class Module(NamedTuple):
    syntax: str
    imports: list[str]  # without installed libraries
    empty: bool = False


def is_ours(module: str) -> bool:
    return module.split(".")[0] == "macso"


def _find(module: str, folders: Folders) -> Path | None:
    """A module's file, or the folder of a package that has no `__init__.py`."""
    parent, _, name = module.rpartition(".")
    if parent:
        above = _find_ours(parent) if is_ours(parent) else _find(parent, folders)
        if above is None or not (above.is_dir() or above.name == "__init__.py"):
            return None
        place = (above if above.is_dir() else above.parent) / name
        candidates = place / "__init__.py", place.with_name(f"{name}.py"), place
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
def _find_ours(module: str) -> Path | None:
    return _find(module, ())


def _is_library(module: str, path: Path) -> bool:
    return not is_ours(module) and (
        bool({"site-packages", "dist-packages"} & set(path.parts))
        or any(map(path.is_relative_to, LIBRARIES))
    )


def _counts(node: object) -> bool:
    if isinstance(node, ast.If):
        only_for_types = ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
        return bool(node.orelse) or not only_for_types
    return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _normal(node: object) -> object:
    """Empty fields are left out, since each Python adds some; so are f-strings' empty pieces."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", *(piece for piece in map(_normal, node.values) if piece != "''")]
    if isinstance(node, ast.AST):
        fields = {name: _normal(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value != []}]
    return [_normal(item) for item in node if _counts(item)] if isinstance(node, list) else node


def _imports(node: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    """Pairs of modules: the one to look for, and the one meant if that is none."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        origin = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((f"{origin}.{alias.name}", origin) for alias in node.names)
    for child in filter(_counts, ast.iter_child_nodes(node)):
        yield from _imports(child, package)


def _helpers(module: str, imports: list[list[str]], folders: Folders) -> Iterator[str]:
    for member, origin in imports:
        if is_ours(module) and not is_ours(origin):
            continue  # however torch is installed, it is no part of macso's own code
        name = member if _find(member, folders) else origin
        file = _find(name, folders)
        if file and not _is_library(name, file):
            yield name


def _parsed(module: str, path: Path) -> dict[str, Any]:
    """Every job asks for macso's own modules, so those answers are kept beside their bytecode."""
    source, kept = path.read_bytes(), path.parent / "__pycache__" / f"{path.stem}.syntax.json"
    key = hashlib.sha256(source + module.encode() + THIS_CODE).hexdigest()
    with suppress(PermissionError):  # another user's
        if is_ours(module) and (found := read_json(kept) or {}).get("key") == key:
            return found
    tree = ast.parse(source)
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    found = {"key": key, "syntax": digest(_normal(tree)), "imports": list(_imports(tree, package))}
    found["empty"] = not any(map(_counts, tree.body))
    if is_ours(module):
        with suppress(OSError):  # an installation may be read-only
            write_json(kept, found)
    return found


def read(module: str, folders: Folders = ()) -> Module:
    path = _find(module, folders)
    if path is None:
        beside = ", ".join(map(str, folders)) or "the config's folder"
        raise UserError(f"found no module '{module}' in {beside} or among the installed packages")
    if _is_library(module, path):  # too large to parse: the bytes of its whole package instead
        top = _find(module.split(".")[0], folders) or path
        files = sorted(top.parent.rglob("*.py") if top.name == "__init__.py" else top.rglob("*.py"))
        return Module(digest([file_digest(file) for file in files or [top]]), [])
    if path.is_dir():
        return Module("", [], empty=True)
    if path.suffix != ".py":
        return Module(file_digest(path), [])
    try:
        found = _parsed(module, path)
        helpers = list(_helpers(module, found["imports"], folders))
    except (SyntaxError, ValueError, ImportError) as error:
        raise UserError(f"{path}: {error}") from None
    return Module(found["syntax"], helpers, found["empty"])


def packages_above(module: str, folders: Folders) -> list[str]:
    """Those whose `__init__.py` runs when ``module`` is imported, unless its hash has them."""
    path = _find(module, folders)
    if path is None or _is_library(module, path):
        return []
    names = module.split(".")
    return [".".join(names[:count]) for count in range(1, len(names))]


def file_of(module: str, folders: Folders) -> tuple[str, Path] | None:
    """Its file, and that file's path from where it is imported; None for an installed library."""
    path = _find(module, folders)
    if path is None or path.is_dir() or _is_library(module, path):
        return None
    depth = module.count(".") + (2 if path.name == "__init__.py" else 1)
    return "/".join(path.parts[-depth:]), path
