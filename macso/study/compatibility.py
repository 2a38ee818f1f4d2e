"""Combinations of a method's parts and a data set that have no meaning."""

from macso.config.parts import BUILT_IN
from macso.data.identity import Source
from macso.runs.spec import Part, RunSpec
from macso.study.survey import FEATURES

NAMES = {target: name for parts in BUILT_IN.values() for name, (target, _) in parts.items()}
MIXING = ("mixup", "regmixup", "cutmix")


def _follows_samples(loss: Part) -> bool:
    name = NAMES.get(loss.target)
    return name in ("soft", "crl") or (name == "macso" and loss.settings["targets"] == "gradual")


def objection(spec: RunSpec, source: Source) -> str | None:
    algorithm = NAMES.get(spec.algorithm.target) if spec.algorithm else None
    origin = source.origins[0]
    if algorithm not in MIXING:
        return None
    if loss := next(filter(_follows_samples, spec.losses), None):
        return (
            f"{NAMES[loss.target]} follows each sample from epoch to epoch, and a row that "
            f"{algorithm} has mixed is no sample. Use one of the two."
        )
    if origin.format == "20newsgroups" and not source.encoding:
        return f"{algorithm} cannot mix texts, which are numbers of words"
    if algorithm == "cutmix" and (
        str(origin.decoding_variant).startswith(FEATURES) or source.table or source.encoding
    ):
        return "cutmix cuts boxes from images, and these are feature vectors; use mixup"
    return None
