"""Checks an exported model on new labelled data, for `macso score --model`."""

import shlex
from dataclasses import replace
from functools import partial

from macso.deploy.base_rate import BaseRate, expected_shares
from macso.deploy.labelled import predict_labelled
from macso.deploy.manifest import Manifest
from macso.deploy.model import Model, sets_of
from macso.evaluation.class_shares import shifted_classes
from macso.evaluation.decisions import score_decisions
from macso.evaluation.set_scores import check_sets
from macso.evaluation.single_file import Findings, Request, score_file
from macso.predictions.base import Predictions
from macso.report.conclusions import percent

MOST_NAMED = 5  # classes in the note about their shares


def score_model(model: Model, request: Request, base_rate: BaseRate | None = None) -> Findings:
    """Return the scores of a model's predictions, and of any threshold and conformal sets."""
    manifest, event = model.manifest, model.manifest.event
    if request.positive is None and event is not None:
        request = replace(request, positive=manifest.class_names[event])
    found = score_file(request, partial(predict_labelled, model, base_rate))
    assert isinstance(found.test, Predictions)
    if event is not None and manifest.threshold is not None:
        found.decisions = score_decisions(found.test, event, manifest.threshold)
    if manifest.sets:
        sets = sets_of(model, found.test.logits, base_rate)
        found.shipped_sets = check_sets(sets, found.test, manifest.sets.coverage)
    if manifest.class_shares:
        found.evaluation.notes.extend(_share_notes(found.test, manifest, base_rate))
    return found


def _share_notes(test: Predictions, manifest: Manifest, base_rate: BaseRate | None) -> list[str]:
    """Return a note if the classes' shares differ clearly from those that the model expects."""
    expected, names = expected_shares(manifest, base_rate), manifest.class_names
    shifted = shifted_classes(test, expected)
    if manifest.event in shifted:
        shifted = {manifest.event: shifted[manifest.event]}
    if not shifted:
        return []
    largest = sorted(shifted, key=lambda k: -abs(shifted[k] - expected[k]))[:MOST_NAMED]
    changes = "; ".join(
        f"'{names[k]}' is {percent(shifted[k])}, not {percent(expected[k])}" for k in largest
    )
    rates = [("" if k == manifest.event else f"{names[k]}=") + f"{shifted[k]:.4g}" for k in largest]
    options = " ".join(f"--base-rate {shlex.quote(rate)}" for rate in rates)
    source = "in the training data" if base_rate is None else "--base-rate says"
    return [
        f"The classes have other shares here than {source}: {changes}. If the model is used on "
        f"such a population, `macso predict` and `macso score` correct for that with {options}."
    ]
