"""The disk space, in bytes, that the rest of a study needs for downloads, prepared data and runs.

`macso check` and every start compare it with the free space, before any data is downloaded.
"""

import math

from macso.data.formats import FORMATS, partial_path
from macso.data.source import Source
from macso.study import cost, status
from macso.study.progress import Progress

GENERATED_COPIES = 25  # generated corruptions hold this many copies of the test set
TOKEN_BYTES = 4 * 512  # of the longest row that most text models take
SCORES_BYTES = 0.5e6  # of a run's history and scores


def downloads(progress: Progress) -> float:
    """Return the bytes that are still to be downloaded. An interrupted download is resumed."""
    total = 0
    for path, file in status.downloads_left(progress).items():
        partials = [partial_path(path, checksum) for checksum in file.mirrors.values()]
        total += file.size - max((p.stat().st_size for p in partials if p.exists()), default=0)
    return total


def _decoded_bytes(source: Source) -> float:
    """Return the size of a data set once it is prepared. A user's files count at their own size."""
    origin = source.origins[0]
    if source.is_tokenized:  # Each row is padded to the longest text.
        return TOKEN_BYTES * origin.rows
    if source.encoding:  # features are small beside the inputs that they are made from
        return 0
    if origin.format == "generated" and source.clean:
        clean = FORMATS[source.clean.origins[0].format].extent
        test_share = clean.test / clean.rows if clean else 0.2
        return GENERATED_COPIES * _decoded_bytes(source.clean) * test_share
    if not (extent := FORMATS[origin.format].extent):
        return origin.size
    height, width, channels = extent.shape
    shape = source.image_size or height, source.image_size or width, source.channels or channels
    return extent.rows * math.prod(shape)


def prepared(progress: Progress) -> float:
    """Return the bytes of the data sets that are still to be prepared."""
    return sum(_decoded_bytes(source) for source in progress.sources if not source.is_prepared)


def runs(progress: Progress) -> float:
    """Return the bytes of the runs that are left, measured on similar runs or else guessed."""
    measured, total = cost.measured(progress.trainings), 0.0
    for run in progress.left:
        guessed = cost.guess(run.spec, progress.plan.source_at[run.data])
        total += measured.get(cost.kind_of(run), guessed).bytes + SCORES_BYTES
    return total
