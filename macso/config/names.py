"""The types of the settings that name a metric or a calibrator."""

from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator

from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.evaluation.metrics import BUILT_IN_METRICS
from macso.system.errors import unknown
from macso.system.user_code import is_own


def _one_of(kind: str, names: Collection[str]) -> AfterValidator:
    """Or a user's own."""

    def known(name: str) -> str:
        if name not in names and not is_own(name):
            raise ValueError(f"{unknown(kind, name, names)} Name your own as module:Name.")
        return name

    return AfterValidator(known)


Metric = Annotated[str, _one_of("metric", BUILT_IN_METRICS)]


Calibrator = Annotated[str, _one_of("calibrator", CALIBRATORS)]


CalibratorOrRaw = Annotated[str, _one_of("calibrator", (RAW, *CALIBRATORS))]
