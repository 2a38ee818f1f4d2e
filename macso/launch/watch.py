"""What a starting workflow tells `macso run`, which then follows the runs' folders by itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from macso.study.progress import Progress

VARIABLE = "MACSO_WATCH"  # names the file to write it to
NOTE = "Note: "  # starts a line of Snakemake's output that `macso run` passes on


@dataclass(frozen=True)
class Awaited:
    """A training that is left. A winner's folder is known only once there is a selection."""

    folder: Path | None
    selection: Path
    place: tuple[int, int]  # its seed and member
    epochs: int
    work: float  # in rough seconds


@dataclass(frozen=True)
class Watch:
    opening: list[str]
    since: float  # by the file system's clock
    directory: Path  # that the paths are relative to
    study: Path
    runs: list[Awaited]


def of(progress: "Progress", opening: list[str], since: float) -> Watch:
    from macso.study.packing import rough_seconds
    from macso.study.selection import SELECTION

    plan, runs = progress.plan, {}
    for experiment in plan.experiments:
        selection = plan.folder_of(experiment) / SELECTION
        decided = progress.selections[experiment.key].search.complete
        for run in progress.left_of(experiment):
            spec = run.spec
            folder = run.folder if decided or run.place not in experiment.later else None
            work = rough_seconds(spec, experiment.source)
            awaited = Awaited(folder, selection, run.place, spec.recipe.epochs, work)
            runs[folder or (selection, run.place)] = awaited
    return Watch(opening, since, Path.cwd(), plan.folder, list(runs.values()))
