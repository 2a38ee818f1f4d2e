"""Names for code, which change when its numbers may have changed and otherwise do not.

identity.json holds the syntax hash that each of macso's modules was shipped with, and a behaviour
version for those whose numbers have changed since the first release. A module that matches its
hash counts by its version alone. An edited one, or a user's, counts by its hash. `make identity`
refreshes the file, and gives a new version to whatever no longer passes its reference.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from macso.data.members import walk
from macso.data.sources import FORMATS
from macso.runs import syntax
from macso.runs.syntax import Folders, is_ours
from macso.system.files import digest, file_digest, read_json

SHIPPED = Path(__file__).with_name("identity.json")
FIRST_RELEASE = Path(__file__).with_name("first-release.json")
TRAINING = "macso.training.run"
# These hold messages, logs, addresses, and lists of names that count by their values.
NEUTRAL = (
    "macso.system.allocator",
    "macso.system.errors",
    "macso.system.files",
    "macso.system.locks",
    "macso.system.progress_bars",
    "macso.system.phrases",
    "macso.data.identity",
    "macso.data.sources",
    "macso.evaluation.calibrators",
    "macso.evaluation.metrics",
    "macso.system.user_code",
    "macso.runs.store",
    "macso.training.history",
    "macso.training.record",
)

_stored = cache(read_json)
_ours = cache(syntax.read)  # for good, as Python keeps what it has imported
_theirs = cache(syntax.read)


def _reach(roots: Iterable[str], imports: Callable[[str], Iterable[str]]) -> set[str]:
    found, waiting = set(), list(roots)
    while waiting:
        module = waiting.pop()
        if module not in found and module not in NEUTRAL:
            found.add(module)
            waiting += imports(module)
    return found


@cache
def syntax_of(*roots: str) -> dict[str, str]:
    """The hashes of some of macso's modules, and of all that they import of it."""
    return {name: _ours(name).syntax for name in _reach(roots, lambda name: _ours(name).imports)}


def changes(*roots: str) -> dict[str, str]:
    """How some of macso's modules, with their imports, differ from the first release's."""
    shipped, found = _stored(SHIPPED), {}
    for name, present in syntax_of(*roots).items():
        if present != shipped["syntax"].get(name):
            found[name] = present
        # Even for an edited module, since its version also stands for its helpers.
        if name in shipped["versions"]:
            found[f"{name} version"] = shipped["versions"][name]
    return found


def of_reader(kind: str) -> str | None:
    """Names the code that decodes a format, unless it behaves as in the first release."""
    if not FORMATS[kind].reader:
        return None
    found = changes("macso.data.prepare", FORMATS[kind].target.partition(":")[0])
    return digest(found) if found else None


def _first_release(roots: Iterable[str]) -> dict[str, str]:
    """What the first release put in a run's name. Starting from it keeps its runs' names."""
    table: dict[str, Any] = _stored(FIRST_RELEASE)
    renamed = ("macso.training.loop" if name == TRAINING else name for name in roots)
    known = [name for name in renamed if name in table]
    return {name: table[name]["syntax"] for name in _reach(known, lambda n: table[n]["imports"])}


@dataclass(frozen=True)
class Code:
    """The code of a training: its modules, and the files that its settings name."""

    modules: tuple[str, ...]
    folders: Folders = ()
    files: tuple[Path, ...] = ()
    decoding: str | None = None  # of its data
    correction: str | None = None  # sets it apart from a stored run that is known to be wrong

    def name(self) -> str:
        """Of the files as they were when first read, or since `forget`."""
        return _name(self)


def _reached(modules: Iterable[str], folders: Folders) -> set[str]:
    """With what a user's modules import, and the packages above them."""

    def needs(name: str) -> list[str]:
        if is_ours(name):
            return []
        above = syntax.packages_above(name, folders)
        return _theirs(name, folders).imports + [p for p in above if not _theirs(p, folders).empty]

    return _reach(modules, needs)


def own_files(module: str, folders: Folders) -> dict[str, Path]:
    """The user's files that a module consists of, by their paths below an importable folder."""
    names = [name for name in _reached([module], folders) if not is_ours(name)]
    return dict(filter(None, (syntax.file_of(name, folders) for name in names)))


@cache
def _name(code: Code) -> str:
    reached = _reached(code.modules, code.folders)
    ours = [name for name in reached if is_ours(name)]
    theirs = {name: _theirs(name, code.folders).syntax for name in reached if not is_ours(name)}
    files = [_content(path) for path in code.files]
    beside = {"its files": files or None, "its decoding": code.decoding}
    beside["its correction"] = code.correction
    return digest(_first_release(ours) | changes(*ours) | theirs | beside)


@cache
def _content(path: Path) -> str:
    files = sorted(walk(path)) if path.is_dir() else [path]
    return digest([(str(file.relative_to(path)), file_digest(file)) for file in files])


def forget() -> None:
    """Read users' files anew from now on."""
    for cached in (_theirs, _name, _content):
        cached.cache_clear()
