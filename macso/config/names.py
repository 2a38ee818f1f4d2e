"""Validators that refuse an unknown name, as of a metric or a calibrator, and suggest a name."""

from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator

from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.evaluation.set_metrics import JUDGED_METRICS
from macso.system.errors import unknown
from macso.system.user_code import is_user_code


def _one_of(kind: str, names: Collection[str]) -> AfterValidator:
    """Return a validator that accepts any of ``names``, or a user's own `module:Name`."""

    def known(name: str) -> str:
        if name not in names and not is_user_code(name):
            raise ValueError(f"{unknown(kind, name, names)} Name your own as module:Name.")
        return name

    return AfterValidator(known)


def keys_among(kind: str, names: Collection[str]) -> AfterValidator:
    """Return a validator that accepts a mapping only if all of its keys are among ``names``."""

    def known(mapping: dict[str, object]) -> dict[str, object]:
        if others := [key for key in mapping if key not in names]:
            raise ValueError(unknown(kind, others[0], names))
        return mapping

    return AfterValidator(known)


Metric = Annotated[str, _one_of("metric", JUDGED_METRICS)]
Calibrator = Annotated[str, _one_of("calibrator", CALIBRATORS)]
CalibratorOrRaw = Annotated[str, _one_of("calibrator", (RAW, *CALIBRATORS))]
