"""Finds the files in a folder of several methods' predictions, and checks that they agree."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from macso.metrics.inputs import Array
from macso.metrics.resampled import numbered
from macso.predictions import reading
from macso.predictions.base import Predictions
from macso.runs import store
from macso.system.errors import UserError
from macso.system.ownership import RECORDS

SUFFIXES = (".npz", ".csv", ".tsv", ".txt", *reading.LOADERS)


LAYOUT = "FOLDER/METHOD/SEED/test.npz or test.csv, with val.npz or val.csv beside it"


Groups = dict[str | None, Array]  # each row's group, by an OOD set's name or None for the test set


class SeedFiles(NamedTuple):
    """The files of one method and one seed."""

    test: Path
    val: Path | None
    ood: dict[str, Path]  # by the set's name


def _folders(parent: Path) -> list[Path]:
    found = (path for path in parent.iterdir() if path.is_dir())
    return sorted(path for path in found if not path.name.startswith((".", "__")))


def _file(folder: Path, *stems: str) -> Path | None:
    """Return the folder's only file of predictions that has one of these stems, if it has any."""
    paths = (path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    found = sorted(path for path in paths if path.stem.lower() in stems)
    if len(found) > 1:
        raise UserError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


def _ood_files(folder: Path) -> dict[str, Path]:
    """Return the files such as `ood.npz` and `ood-NAME.csv`, by the name of their OOD set."""
    stems = sorted({path.stem.lower() for path in folder.iterdir()})
    files = {stem: _file(folder, stem) for stem in stems if re.fullmatch(r"ood([-_].+)?", stem)}
    return {stem[4:] or stem: path for stem, path in files.items() if path}


def _files(folder: Path) -> SeedFiles:
    if test := _file(folder, "test"):
        return SeedFiles(test, _file(folder, "val", "valid", "validation"), _ood_files(folder))
    if (own := folder / store.PREDICTIONS).exists():  # a run of a study has both splits in it
        return SeedFiles(own, own, _ood_files(folder))
    raise UserError(f"{folder} has no test predictions. The layout is {LAYOUT}.")


def find_files(root: Path, out: Path) -> dict[str, dict[int, SeedFiles]]:
    """Return the files by method and seed. The report's folder ``out`` may lie within ``root``."""
    if not root.is_dir():
        raise UserError(f"{root}: no such folder")
    if root.resolve() == out.resolve():
        raise UserError(f"--out must be another folder than {root}, which holds the predictions")
    methods = [
        folder
        for folder in _folders(root)
        if folder.resolve() != out.resolve() and not (folder / RECORDS / "report.json").exists()
    ]
    if len(methods) < 2:
        raise UserError(f"{root} must have a folder for each of two or more methods: {LAYOUT}")
    # A method's folder that has no subfolders holds a single seed.
    runs = {method.name: _folders(method) or [method] for method in methods}
    names = {folder.name for method in methods for folder in _folders(method)}
    numbers = {name: re.findall(r"\d+", name) for name in sorted(names)}
    seeds = {name: place for place, name in enumerate(numbers)}
    if all(len(found) == 1 and len(found[0]) < 18 for found in numbers.values()):
        seeds = {name: int(found[0]) for name, found in numbers.items()}  # `seed_3` pairs with `3`
    first, by_method = min(seeds.values(), default=0), {}
    for method, folders in runs.items():
        by_seed = {seeds[f.name] if f.parent != root else first: _files(f) for f in folders}
        if len(by_seed) < len(folders):
            raise UserError(f"two folders of {root / method} name the same seed")
        by_method[method] = dict(sorted(by_seed.items()))
    return by_method


def _check_same_rows(found: Predictions, path: Path, first: Predictions, first_path: Path) -> None:
    if found.classes != first.classes:
        cause = "their classes differ"
    elif len(found.labels) != len(first.labels):
        cause = f"one has {len(found.labels):,} rows, and the other {len(first.labels):,}"
    elif (found.labels != first.labels).any():
        cause = f"their labels differ from row {(found.labels != first.labels).argmax()}"
    elif (
        found.ids is not None and first.ids is not None and not np.array_equal(found.ids, first.ids)
    ):
        cause = "their rows' ids differ"
    else:
        return
    raise UserError(
        f"{path} and {first_path} do not hold the same test rows: {cause}. Save every file's rows "
        "in one order, without shuffling."
    )


def _add_groups(groups: Groups, name: str | None, found: Predictions, path: Path) -> None:
    if found.groups is not None:
        numbers = numbered(found.groups)
        if not np.array_equal(groups.setdefault(name, numbers), numbers):
            raise UserError(f"{path} puts its rows in other groups than an earlier file does")


def _check_ood(every: list[SeedFiles], test: Predictions, groups: Groups) -> None:
    for name in {name for files in every for name in files.ood}:
        if lacking := [files.test.parent for files in every if name not in files.ood]:
            raise UserError(
                f"{lacking[0]} has no predictions on the OOD set '{name}', as others have"
            )
        sizes = {}
        for path in (files.ood[name] for files in every):
            found = reading.read_ood(path, test, every[0].test)
            sizes[len(found.labels)] = path
            if len(sizes) > 1:
                one, other = sizes.values()
                raise UserError(f"{one} and {other} differ in their number of rows")
            _add_groups(groups, name, found, path)


def check_files(found: dict[str, dict[int, SeedFiles]], baseline: str) -> tuple[int, Groups]:
    """Refuse what can be refused before any time is spent on scoring.

    Return the number of classes, and the rows' groups, which one file may give for all.
    """
    every = [files for by_seed in found.values() for files in by_seed.values()]
    with_val = [files for files in every if files.val]
    if 0 < len(with_val) < len(every):
        lacking = next(files for files in every if not files.val)
        raise UserError(f"{lacking.test.parent} has no val file, though {with_val[0].val} exists")
    first_path = every[0].test
    first = reading.read_whole(first_path, "test")
    groups: Groups = {}
    _check_ood(every, first, groups)
    for method, by_seed in found.items():
        if not set(by_seed) & set(found[baseline]):
            raise UserError(
                f"{method} and {baseline} share no seed. Name their seeds' folders alike."
            )
        seen: dict[int, Path] = {}
        for files in by_seed.values():
            test = reading.read_whole(files.test, "test")
            _check_same_rows(test, files.test, first, first_path)
            _add_groups(groups, None, test, files.test)
            if first.ids is None and test.ids is not None:
                first, first_path = test, files.test
            twin = seen.setdefault(hash(test.probs.tobytes()), files.test)
            if twin != files.test:
                raise UserError(f"{twin} and {files.test} are the same, so they are not two seeds")
    return len(first.classes), groups
