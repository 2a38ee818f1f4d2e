"""`macso compare`: a study's report, from a folder of predictions that were made anywhere."""

import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from macso.config.layers import stack
from macso.config.merge import Config
from macso.config.views import own_tables
from macso.evaluation import scores
from macso.evaluation.calibrators import usual_calibrators
from macso.evaluation.records import Scores
from macso.evaluation.stored import Scoring
from macso.metrics.inputs import Array
from macso.metrics.resampled import numbered
from macso.predictions import reading
from macso.predictions.base import Predictions
from macso.report import folder as report_folder
from macso.report.build import write_report
from macso.runs import store
from macso.runs.record import DataSummary
from macso.stages.aggregate import aggregate
from macso.summary.experiment_files import ScoredRun, write_beyond_test, write_experiment
from macso.summary.outline import Entry, Outline, Search
from macso.system.errors import UserError, unknown
from macso.system.ownership import RECORDS
from macso.system.progress_bars import progress

BASELINES = ("nll", "baseline", "ce", "cross-entropy", "cross_entropy")
SUFFIXES = (".npz", ".csv", ".tsv", ".txt", *reading.LOADERS)
NEED_TRAINING = ("cost", "selection", "published")
LAYOUT = "FOLDER/METHOD/SEED/test.npz or test.csv, with val.npz or val.csv beside it"
Groups = dict[str | None, Array]  # by an OOD set's name, or None for the test set


class Files(NamedTuple):
    test: Path
    val: Path | None
    ood: dict[str, Path]  # by the set's name


def _folders(parent: Path) -> list[Path]:
    found = (path for path in parent.iterdir() if path.is_dir())
    return sorted(path for path in found if not path.name.startswith((".", "__")))


def _file(folder: Path, *stems: str) -> Path | None:
    paths = (path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    found = sorted(path for path in paths if path.stem.lower() in stems)
    if len(found) > 1:
        raise UserError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


def _ood_files(folder: Path) -> dict[str, Path]:
    """`ood.npz`, `ood-NAME.csv` and the like."""
    stems = sorted({path.stem.lower() for path in folder.iterdir()})
    files = {stem: _file(folder, stem) for stem in stems if re.fullmatch(r"ood([-_].+)?", stem)}
    return {stem[4:] or stem: path for stem, path in files.items() if path}


def _files(folder: Path) -> Files:
    if test := _file(folder, "test"):
        return Files(test, _file(folder, "val", "valid", "validation"), _ood_files(folder))
    if (own := folder / store.PREDICTIONS).exists():  # a run's, which holds both splits
        return Files(own, own, _ood_files(folder))
    raise UserError(f"{folder} has no test predictions. The layout is {LAYOUT}.")


def _find(root: Path, out: Path) -> dict[str, dict[int, Files]]:
    """By method and seed."""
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
    # A method's folder without seeds' folders in it is one seed.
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


def _check_ood(every: list[Files], test: Predictions, groups: Groups) -> None:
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


def _check(found: dict[str, dict[int, Files]], baseline: str) -> tuple[int, Groups]:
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


def _scored(
    seed: int, files: Files, scoring: Scoring, groups: Groups
) -> tuple[ScoredRun, list[Scores]]:
    """With its scores on the OOD sets."""
    test = replace(reading.read_whole(files.test, "test"), groups=groups.get(None))
    val = reading.read_val(files.val, test, files.test) if files.val else None

    def counts(predictions: Predictions) -> list[int]:
        return np.bincount(predictions.labels, minlength=len(test.classes)).tolist()

    data = DataSummary(
        list(test.classes), {"test": counts(test)}, [*reading.notes(test, files.test)]
    )
    if val:
        data.counts["val"] = counts(val)
    else:
        data.notes.append(
            "There are no val files, so nothing is compared after temperature scaling, which is "
            "the fair comparison."
        )
    evaluation, beyond = scoring.evaluate(val, test), []
    for name, path in files.ood.items():
        unfamiliar = replace(reading.read_ood(path, test, files.test), groups=groups.get(name))
        rows = scores.score_ood(test, unfamiliar, evaluation.fitted)
        beyond += [replace(row, set_name=name) for row in rows]
    return ScoredRun(seed, [files.test.parent], data, evaluation), beyond


def _baseline(methods: list[str], given: str | None) -> str:
    if given is not None and given not in methods:
        raise UserError(f"--baseline: {unknown('method', given, methods)}")
    usual = (method for name in BASELINES for method in methods if method.lower() == name)
    return given or next(usual, methods[0])


def compare_folder(root: Path, out: Path, baseline: str | None, scoring: Scoring) -> None:
    """If ``scoring`` names no calibrators, the usual ones are fitted where there are val files."""
    found = _find(root, out)
    baseline = _baseline(list(found), baseline)
    classes, shared = _check(found, baseline)
    methods = sorted(found, key=lambda method: method != baseline)
    first = next(iter(found[baseline].values()))
    if scoring.calibrators and not first.val:
        raise UserError("--calibrators needs val files to fit them on")
    if first.val and not scoring.calibrators:
        scoring = replace(scoring, calibrators=usual_calibrators(classes))
    outline = _outline(root.resolve().name, methods, baseline, found, scoring)
    for note in report_folder.check(outline, out):
        print(f"Note: {note}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        entries = [replace(e, folder=Path(scratch, str(n))) for n, e in enumerate(outline.entries)]
        for entry in progress(entries, "Scoring"):
            by_seed = found[entry.method].items()
            scored = [_scored(seed, files, scoring, shared) for seed, files in by_seed]
            write_experiment(
                entry.folder, [run for run, _ in scored], Search([], [], 0, 0, True, {})
            )
            write_beyond_test(entry.folder, {run.seed: rows for run, rows in scored}, [])
        report_folder.withdraw(outline, out)
        aggregate(replace(outline, entries=entries), out)
    write_report(out)


def _outline(
    name: str,
    methods: list[str],
    baseline: str,
    found: dict[str, dict[int, Files]],
    scoring: Scoring,
) -> Outline:
    catalogue = Config(stack(None, [], {})).top
    has_ood = any(files.ood for files in found[baseline].values())
    tables = own_tables(scoring) | catalogue.tables
    return Outline(
        name=name,
        baseline=baseline,
        focus="fl+macso",
        scoring=scoring,
        datasets=[name],
        methods=methods,
        entries=[Entry(name, m, m, m, len(found[m]), Path(), has_ood=has_ood) for m in methods],
        tables={
            key: view for key, view in tables.items() if view and view.kind not in NEED_TRAINING
        },
        figures={key: view for key, view in catalogue.figures.items() if view},
    )
