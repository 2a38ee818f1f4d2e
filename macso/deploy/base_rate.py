"""Corrects a model's probabilities for data in which the classes have other shares."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from macso.data.tables.spelling import match_categories
from macso.deploy.manifest import Manifest
from macso.metrics.inputs import Array
from macso.system.errors import UserError, unknown

BaseRate = float | Mapping[Any, float]  # the event's share, or the shares of some classes
ROUNDING = 0.011  # by which the shares of all classes may miss a sum of 1


def expected_shares(manifest: Manifest, base_rate: BaseRate | None = None) -> Array:
    """Return each class's share at a base rate, or without it in the training data.

    The classes that the base rate does not name divide the remainder as they did in training.
    """
    if manifest.class_shares is None:
        raise UserError(
            "this model does not record the shares of its classes, so a base rate cannot be "
            "applied. Export it again with this version of macso."
        )
    shares = np.array(manifest.class_shares)
    if base_rate is None:
        return shares
    stated = _stated_shares(manifest, base_rate)
    rest, total = ~np.isin(np.arange(len(shares)), list(stated)), sum(stated.values())
    if rest.any() and total >= 1:
        raise UserError(f"the base rates sum to {total:g}, which leaves nothing for other classes")
    if not rest.any() and abs(total - 1) > ROUNDING:
        raise UserError(f"the base rates of all classes must sum to 1, not to {total:g}")
    if not shares.all():
        name = manifest.class_names[shares.argmin()]
        raise UserError(f"a base rate cannot be applied, since no training row was '{name}'")
    if rest.any():
        shares[rest] *= (1 - total) / shares[rest].sum()
    shares[list(stated)] = list(stated.values())
    return shares / shares.sum()


def logit_shift(manifest: Manifest, base_rate: BaseRate) -> Array:
    """Return what to add to calibrated logits: the logarithm of new share over training share."""
    return np.log(expected_shares(manifest, base_rate) / expected_shares(manifest))


def _stated_shares(manifest: Manifest, base_rate: BaseRate) -> dict[int, float]:
    """Return the shares that a base rate states, by the index of their class."""
    names = manifest.class_names
    if not isinstance(base_rate, Mapping):
        if manifest.event is None:
            raise UserError(
                f"this model has no event class, so name the class of each base rate, as in "
                f"--base-rate {names[0]}=0.1, or base_rate={{{manifest.classes[0]!r}: 0.1}}"
            )
        base_rate = {names[manifest.event]: base_rate}
    stated: dict[int, float] = {}
    indices = match_categories(list(map(str, base_rate)), names)
    for index, (name, share) in zip(indices, base_rate.items(), strict=True):
        if index < 0:
            raise UserError(f"the base rate has an {unknown('class', str(name), names)}")
        if index in stated:
            raise UserError(f"the class '{names[index]}' has two base rates")
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise UserError(
                f"a base rate is a share above 0 and below 1, such as 0.02 for 2%, not {share!r}"
            )
        stated[index] = float(share)
    return stated
