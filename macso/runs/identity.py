"""Gives code a name that changes when its results may have changed, and at no other time.

A run's folder ends in the name of the code that trained it. So a run is trained again exactly when
that name changes. The name is a hash over the modules of the run's network, losses and loop, and
over every module that they import. `syntax.py` gives each module a *syntax hash*, which ignores
comments, docstrings and layout.

Suppose that you edit `macso/losses/focal.py`:

1. You reword a docstring. The syntax hash stays the same, and nothing is trained again.
2. You rename a variable. The syntax hash now differs from the hash in `identity.json`, so it enters
   the name of every run with the focal loss. These runs would be trained again.
3. You run `make identity`. It repeats the small trainings of `tests/references.py`, finds the same
   numbers, and writes the new hash to `identity.json`. The runs have their old names back.
4. You change the formula, and run `make identity`. The numbers differ, so `identity.json` gives the
   module a new *behaviour version*. That version is part of the runs' names from now on.

So a name is made of:

- the fixed hashes of the first release, which keep its runs' names (`migrations/run_names.py`);
- the behaviour version of each of macso's modules that has one;
- the syntax hash of each of macso's modules that does not match `identity.json`;
- the syntax hash of each of the user's modules, and the content of the files that settings name.

The names of stored scores and of prepared data use the same scheme.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from macso.data.formats import FORMATS
from macso.data.members import walk
from macso.migrations.run_names import first_release_hashes
from macso.runs import syntax
from macso.runs.syntax import Folders, is_macso
from macso.system.files import digest, file_digest, read_json

SHIPPED = Path(__file__).with_name("identity.json")
TRAINING, PREDICTING = "macso.training.run", "macso.training.predicting"
# These modules and packages decide no number, so neither they nor their imports enter any name.
NEUTRAL = (
    # Files, processes and messages.
    "macso.system",
    "macso.runs.store",
    # Logs and descriptions of a run.
    "macso.runs.description",
    "macso.runs.record",
    "macso.training.history",
    "macso.training.record",
    # Addresses and registries. The entries that a run uses enter its name by their values.
    "macso.data.source",
    "macso.data.formats",
    "macso.evaluation.calibrators",
    "macso.evaluation.metrics",
    # The migrations that training or a reader imports.
    "macso.migrations.checkpoints",
    "macso.migrations.recipes",
)

_read_shipped = cache(read_json)
# This cache is never cleared, because Python keeps running the macso that it has imported.
_read_macso_module = cache(syntax.read)
_read_user_module = cache(syntax.read)


def _with_imports(modules: Iterable[str], imports_of: Callable[[str], list[str]]) -> set[str]:
    """Return the modules and all that they import, directly or not, without the neutral ones."""
    found, waiting = set(), list(modules)
    while waiting:
        module = waiting.pop()
        is_neutral = module in NEUTRAL or module.rpartition(".")[0] in NEUTRAL
        if module not in found and not is_neutral:
            found.add(module)
            waiting += imports_of(module)
    return found


@cache
def syntax_of(*modules: str) -> dict[str, str]:
    """Return the syntax hashes of some of macso's modules, and of all of macso that they import."""
    names = _with_imports(modules, lambda name: _read_macso_module(name).imports)
    return {name: _read_macso_module(name).syntax_hash for name in names}


def changes(*modules: str) -> dict[str, str]:
    """Return how some of macso's modules, and their imports, differ from the first release.

    The result holds the syntax hash of each edited module, and each behaviour version. It is empty
    if all the modules are known to give the numbers that they gave at first.
    """
    shipped, found = _read_shipped(SHIPPED), {}
    for name, syntax_hash in syntax_of(*modules).items():
        if syntax_hash != shipped["syntax"].get(name):
            found[name] = syntax_hash
        # An edited module needs its version too, because that also covers the modules it imports.
        if name in shipped["versions"]:
            found[f"{name} version"] = shipped["versions"][name]
    return found


def of_reader(kind: str) -> str | None:
    """Return the name of the code that decodes a data format, or None if it has never changed."""
    if not FORMATS[kind].reader:
        return None
    found = changes("macso.data.prepare", FORMATS[kind].target.partition(":")[0])
    return digest(found) if found else None


@dataclass(frozen=True)
class Code:
    """The code that a training runs.

    Attributes:
        modules: macso's modules and the user's. What they import need not be listed.
        folders: where to look for the user's modules.
        files: the files and folders that the run's settings name.
        decoding: the name of the code that decodes the run's data, if that has changed.
        correction: a text that sets the run apart from a stored run which is known to be wrong.
    """

    modules: tuple[str, ...]
    folders: Folders = ()
    files: tuple[Path, ...] = ()
    decoding: str | None = None
    correction: str | None = None

    @cache  # noqa: B019 (`forget` clears it)
    def name(self) -> str:
        """Return the hash that ends a run's name. Each file is read only once, until `forget`."""
        modules = _with_user_imports(self.modules, self.folders)
        ours = set(filter(is_macso, modules))
        users = {name: _read_user_module(name, self.folders).syntax_hash for name in modules - ours}
        # These keys are part of the hash. A key whose value is None is left out of it.
        rest = {
            "its files": [_content_hash(path) for path in self.files] or None,
            "its decoding": self.decoding,
            "its correction": self.correction,
        }
        return digest(first_release_hashes(ours) | changes(*ours) | users | rest)


def _with_user_imports(modules: Iterable[str], folders: Folders) -> set[str]:
    """Return the modules, what the user's modules import, and the `__init__.py`s that this runs."""

    def imports_of(name: str) -> list[str]:
        if is_macso(name):
            return []
        packages = syntax.packages_above(name, folders)
        with_code = [above for above in packages if not _read_user_module(above, folders).empty]
        return _read_user_module(name, folders).imports + with_code

    return _with_imports(modules, imports_of)


def own_files(module: str, folders: Folders) -> dict[str, Path]:
    """Return the user's files that a module needs, keyed by paths such as `helpers/inner.py`."""
    names = [name for name in _with_user_imports([module], folders) if not is_macso(name)]
    return dict(filter(None, (syntax.file_of(name, folders) for name in names)))


@cache
def _content_hash(path: Path) -> str:
    """Return a hash of a file's bytes, or of the names and bytes of all the files in a folder."""
    files = sorted(walk(path)) if path.is_dir() else [path]
    return digest([(str(file.relative_to(path)), file_digest(file)) for file in files])


def forget() -> None:
    """Clear the caches of the user's modules and files, so that the next name reads them again."""
    for cached in (_read_user_module, Code.name, _content_hash):
        cached.cache_clear()
