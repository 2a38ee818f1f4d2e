"""Scores one set of a user's predictions, for `macso score`."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from macso import metrics
from macso.evaluation import scores
from macso.evaluation.assessment import Assessment, ClassScores
from macso.evaluation.calibrator_choice import CalibratorChoice, preferred_calibrator
from macso.evaluation.calibrators import RAW, SCALED, usual_calibrators
from macso.evaluation.cross_fitting import with_set_scores
from macso.evaluation.decisions import Decisions
from macso.evaluation.records import Evaluation, Fitted, Scores
from macso.evaluation.set_scores import SetCheck
from macso.evaluation.stored import Scoring
from macso.evaluation.subgroups import score_subgroups
from macso.evaluation.two_class import assess, event_index
from macso.metrics.inputs import TopLabel
from macso.predictions import reading
from macso.predictions.base import Predictions
from macso.predictions.columns import UNASKED, Asked
from macso.system.errors import UserError
from macso.system.progress_bars import progress
from macso.system.user_code import make_importable

# Given a path, its split ("test", "val" or "ood") and the columns that the user has named, a reader
# returns the predictions, and notes about them.
Reader = Callable[[Path, str, Asked], tuple[Predictions | TopLabel, list[str]]]


def read_file(path: Path, split: str, asked: Asked) -> tuple[Predictions | TopLabel, list[str]]:
    """Read a file that holds predictions. This is the default `Reader`."""
    found = reading.read(path, split, asked)
    if isinstance(found, TopLabel) or split == "ood":
        return found, []
    return found, list(reading.notes(found, path))


@dataclass(frozen=True)
class Request:
    """What to score, and how.

    Attributes:
        positive: the name of the class that is the event.
        chooses: whether to choose a calibrator, under which the predictions will be saved.
    """

    file: Path
    scoring: Scoring
    val: Path | None = None
    ood: Path | None = None
    asked: Asked = UNASKED
    positive: str | None = None
    chooses: bool = False


@dataclass
class Findings:
    """The predictions that were scored, and all that was found.

    Attributes:
        assessments: with two classes, the raw and the calibrated risks, by calibrator.
        subgroups: with more classes, the scores of each subgroup.
        decisions: the scores at a model's threshold.
        shipped_sets: the scores of a model's own conformal sets.
    """

    test: Predictions | TopLabel
    evaluation: Evaluation
    choice: CalibratorChoice | None = None
    assessments: dict[str, Assessment] = field(default_factory=dict)
    subgroups: dict[str, dict[str, ClassScores]] = field(default_factory=dict)
    decisions: Decisions | None = None
    shipped_sets: SetCheck | None = None

    def under(self, calibrator: str) -> Predictions:
        """Return the predictions under a calibrator, with the names of their classes and rows."""
        assert isinstance(self.test, Predictions)
        found = scores.calibrated(self.test, calibrator, self.evaluation.fitted)
        return replace(self.test, probs=found.probs, stored_logits=found.stored_logits)


def score_file(request: Request, read: Reader = read_file) -> Findings:
    """Return the scores of the predictions, as they are and under each calibrator."""
    file, scoring, val, ood = request.file, request.scoring, request.val, request.ood
    if scoring.own:
        make_importable(scoring.folders)
    bins, own = scoring.bins, scoring.own_metrics
    test, notes = read(file, "test", request.asked)
    if val or ood or own or request.positive or request.asked.subgroups:
        test = reading.require_whole(test, file)
    if isinstance(test, TopLabel):
        diagram = np.nan_to_num(metrics.reliability(test, (), bins)).tolist()
        rows = [Scores("test", RAW, scores.score_top_label(test, bins), reliability=diagram)]
        note = "The file has only the top confidence, so NLL, Brier and SCE cannot be known."
        return Findings(test, Evaluation(rows, notes=[note]))

    def read_other(path: Path, split: str, asked: Asked) -> Predictions:
        found, more = read(path, split, asked)
        notes.extend(more)
        return reading.require_whole(found, path)

    unfamiliar = held_out = None
    if ood:
        unfamiliar = read_other(ood, "ood", UNASKED)
        reading.check_ood(unfamiliar, ood, test, file)
    if val:
        held_out = read_other(val, "val", Asked(request.asked.label))
        reading.check_val(held_out, val, test, file)
    event = _event(held_out or test, request.positive)
    fitted, choice = Fitted(), None
    if held_out:
        names = scoring.calibrators or usual_calibrators(len(test.classes))
        if request.chooses:
            is_named = len(scoring.calibrators) == 1
            choice = (
                CalibratorChoice(names[0], {})
                if is_named
                else preferred_calibrator(held_out, names)
            )
            names += () if choice.name in (RAW, *names) else (choice.name,)
        logits, labels = held_out.logits, held_out.labels
        del held_out  # its probabilities take twice the memory of its logits
        fitted, warned = scores.fit(progress(names, "Fitting"), logits, labels)
        notes += (f"Warning: {text}." for text in warned)
        del logits
    rows = scores.score_split("test", test, fitted, bins, own, intervals=False)
    if unfamiliar:
        on_ood = scores.score_ood(test, unfamiliar, fitted, intervals=False)
        rows = [replace(a, values=a.values | b.values) for a, b in zip(rows, on_ood, strict=True)]
    evaluation = Evaluation(rows, fitted, notes=notes)
    found = Findings(test, with_set_scores(evaluation, test, fitted, scoring.coverage), choice)
    if event is not None:
        for name in (RAW, *fitted):
            found.assessments[name] = assess(found.under(name), event, test.subgroups)
    elif test.subgroups:
        found.subgroups = score_subgroups(test, test.subgroups, bins)
    return found


def _event(predictions: Predictions, positive: str | None) -> int | None:
    """Return the index of the event, or None if there are more than two classes."""
    if len(predictions.classes) != 2 and positive is None:
        return None
    counts = np.bincount(predictions.labels, minlength=2).tolist()
    try:
        return event_index(predictions.classes, counts, positive)
    except UserError as error:
        raise UserError(f"--positive: {error}") from None


def to_json(found: Findings, bins: int) -> dict[str, Any]:
    """Return what `--json` prints: the raw scores, and each calibrator's under `calibrated`."""
    test, evaluation = found.test, found.evaluation
    by_calibrator: dict[str, dict[str, Any]] = {}
    for name, row in evaluation.on("test").items():
        # JSON has no NaN.
        by_calibrator[name] = {key: None if math.isnan(x) else x for key, x in row.values.items()}
        if isinstance(test, Predictions):
            by_class = dict(zip(test.classes, row.classwise_ece, strict=True))
            by_calibrator[name]["classwise_ece"] = by_class
        if name in found.assessments:
            by_calibrator[name]["two_class"] = asdict(found.assessments[name])
    rows = len(test.right if isinstance(test, TopLabel) else test.labels)
    content = {"rows": rows, "bins": bins, **by_calibrator.pop(RAW), "notes": evaluation.notes}
    if SCALED in evaluation.fitted:
        content["temperature"] = evaluation.fitted[SCALED]["temperature"]
    if found.decisions:
        content["at_threshold"] = asdict(found.decisions)
    if found.shipped_sets:
        content["shipped_sets"] = asdict(found.shipped_sets)
    if found.subgroups:
        content["subgroups"] = {
            column: {value: asdict(scored) for value, scored in by_value.items()}
            for column, by_value in found.subgroups.items()
        }
    if found.choice:
        content["saved"] = {"calibrator": found.choice.name, "nlls": found.choice.nlls}
    return content | ({"calibrated": by_calibrator} if by_calibrator else {})
