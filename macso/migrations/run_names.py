"""Keeps the names of the runs that release 0.1.0 stored.

That release put the syntax hash of each of macso's modules in a run's name. `first-release.json`
holds those hashes, and what each module imported then. Every run's name still starts from them,
and `macso.runs.identity` adds what has changed since. Editing that file would rename stored runs.
"""

from collections.abc import Iterable
from pathlib import Path

from macso.system.files import read_json

_MODULES = read_json(Path(__file__).with_name("first-release.json"))


def first_release_hashes(modules: Iterable[str]) -> dict[str, str]:
    """Return the hashes that the modules and their imports had in 0.1.0, if they existed then."""
    hashes: dict[str, str] = {}
    for module in modules:
        # The entry point of training has moved since.
        old_name = "macso.training.loop" if module == "macso.training.run" else module
        if entry := _MODULES.get(old_name):
            hashes |= {old_name: entry["syntax"]} | first_release_hashes(entry["imports"])
    return hashes
