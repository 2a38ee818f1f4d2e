"""The disk space that the rest of a study needs, in bytes. It is known before any data is."""

import math

from macso.data.identity import Source
from macso.data.sources import FORMATS, partial_path
from macso.runs.run import Run
from macso.study import estimate, status
from macso.study.progress import Progress

GENERATED_COPIES = 25  # of the test set
# In a run's weights. The networks that are not named are all below the last figure.
PARAMETERS = {"resnet50_tiny": 24e6, "xray_resnet50": 47e6, "named": 25e6, "resnet56": 0.6e6}
FEW_PARAMETERS = 0.3e6
BESIDE_WEIGHTS = 0.5e6  # a run's history and scores


def downloads(progress: Progress) -> float:
    total = 0
    for path, file in status.downloads_left(progress).items():
        partials = [partial_path(path, checksum) for checksum in file.mirrors.values()]
        total += file.size - max((p.stat().st_size for p in partials if p.exists()), default=0)
    return total


def _decoded(source: Source) -> float:
    """Of a user's own files, their size stands for it."""
    origin = source.origins[0]
    if source.encoding:  # features are small beside what they are made from
        return 0
    if origin.format == "generated" and source.clean:
        whole = FORMATS[source.clean.origins[0].format].extent
        return (
            GENERATED_COPIES * _decoded(source.clean) * (whole.test / whole.rows if whole else 0.2)
        )
    if not (extent := FORMATS[origin.format].extent):
        return origin.size
    height, width, channels = extent.shape
    shape = source.image_size or height, source.image_size or width, source.channels or channels
    return extent.rows * math.prod(shape)


def prepared(progress: Progress) -> float:
    return sum(_decoded(source) for source in progress.sources if not source.is_prepared)


def _stored(run: Run, source: Source) -> float:
    parameters = PARAMETERS.get(run.spec.model.target.partition(":")[2], FEW_PARAMETERS)
    logits = 0.0
    if extent := FORMATS[source.origins[0].format].extent:
        logits = extent.classes * (
            extent.test + (extent.rows - extent.test) * run.spec.recipe.val_share
        )
    return 4 * (parameters + logits) + BESIDE_WEIGHTS


def runs(progress: Progress) -> float:
    """Finished runs of the same kind say best."""
    sources = {e.source.folder: e.source for e in progress.plan.experiments}
    known = estimate.measured(progress)
    return sum(
        known[kind]["bytes"] + BESIDE_WEIGHTS
        if (kind := estimate.kind_of(run)) in known
        else _stored(run, sources[run.data])
        for run in progress.left
    )
