"""Finds the methods that cannot train on a data set, so that planning can refuse them.

The registry in `macso.config.parts` says which algorithms mix rows, and which losses follow
samples. Planning imports no user code, so `macso.training.objective` checks a user's own loss.
"""

from macso.config.parts import BUILT_IN, FollowsSamples, MixesRows, Own
from macso.data.source import Source
from macso.runs.spec import RunSpec
from macso.study.references import has_vectors

NAMES = {target: name for parts in BUILT_IN.values() for name, (target, _) in parts.items()}
SETTINGS = {target: kind for parts in BUILT_IN.values() for target, kind in parts.values()}


# The other built-in networks have no dropout, unless the recipe gives them some.
ALWAYS_WITH_DROPOUT = ("text-cnn", "xray-resnet50")


def why_incompatible(spec: RunSpec, source: Source) -> str | None:
    """Return why a run's algorithm or predictor cannot apply, or None if both can."""
    return _against_algorithm(spec, source) or _against_predictor(spec)


def _against_predictor(spec: RunSpec) -> str | None:
    """Return why a predictor does not suit a run. The `trial` job tries it on other networks."""
    predictor, recipe = spec.predictor and NAMES.get(spec.predictor.target), spec.recipe
    network = NAMES.get(spec.model.target)
    if predictor == "tta" and not (recipe.crop or recipe.flip or recipe.turn):
        return "tta augments images as training does, but `crop`, `flip` and `turn` are off"
    if (
        predictor == "mc-dropout"
        and network
        and network not in ALWAYS_WITH_DROPOUT
        and not recipe.dropout
    ):
        return f"mc-dropout needs dropout, and {network} has none here. An MLP takes `dropout`."
    return None


def _against_algorithm(spec: RunSpec, source: Source) -> str | None:
    """Return why a run's algorithm does not suit its losses or its data, or None if it does."""
    if not (spec.algorithm and issubclass(SETTINGS.get(spec.algorithm.target, Own), MixesRows)):
        return None
    algorithm, origin = NAMES[spec.algorithm.target], source.origins[0]
    for loss in spec.losses:
        kind = SETTINGS.get(loss.target, Own)
        if issubclass(kind, FollowsSamples) and kind(**loss.settings).follows_samples():
            return (
                f"{NAMES[loss.target]} follows each sample from epoch to epoch, but {algorithm} "
                "mixes two samples into each row. Use only one of the two."
            )
    if source.is_tokenized or (origin.format == "20newsgroups" and not source.encoding):
        return f"{algorithm} cannot mix texts, because their inputs are the indices of words"
    if algorithm == "cutmix" and has_vectors(source):
        return "cutmix cuts boxes from images, but these are feature vectors. Use mixup."
    return None
