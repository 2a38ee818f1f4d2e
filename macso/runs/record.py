"""The typed content of `run.json`, which describes a run that has finished or diverged.

`macso.runs.description` writes the file, and `store.finished` reads it. docs/stored-results.md
describes the format.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from macso.migrations.records import with_present_keys
from macso.runs.spec import Part, Recipe, RunSpec


@dataclass(frozen=True)
class DataSummary:
    """A description of the data that predictions were made on.

    For a user's file of predictions, only the first three fields are known.

    Attributes:
        counts: for `train`, `val` and `test`, the number of rows in each class.
        notes: remarks on the data, for the report.
        name: the name of the prepared data set's folder.
        official: whether it is a whole published data set.
        also_in_train: for `val` and `test`, the number of inputs that are training inputs too.
        out_of_fold: whether the training rows are the validation rows too, each predicted by the
            fold that did not train on it.
    """

    classes: list[str]
    counts: dict[str, list[int]]
    notes: list[str]
    name: str = ""
    official: bool = False
    also_in_train: dict[str, int] = field(default_factory=dict)
    out_of_fold: bool = False

    def rows(self, split: str) -> int:
        """Return the number of rows in a split."""
        return sum(self.counts[split])


@dataclass(frozen=True)
class Cost:
    """Where and how a run was trained, and the time and memory that it took.

    Attributes:
        sharing: the number of runs that its GPU could hold at once.
        reason: why the training step was compiled or not, if that needs explaining.
        epoch_seconds: the median over the epochs. It is None if no epoch finished.
        passes: with a predictor, the forward passes that were counted for one prediction.
    """

    device: str
    threads: int
    sharing: int
    compiled: bool
    channels_last: bool
    reason: str
    epoch_seconds: float | None
    training_seconds: float | None
    memory_bytes: int
    gpu_memory_bytes: int | None
    passes: float | None = None


@dataclass(frozen=True)
class RunRecord:
    """The content of `run.json`.

    Attributes:
        ended: the time at which training ended, in ISO format.
        training: the run's settings.
        warnings: the warnings that the losses gave during training.
        versions: the versions of macso, Python and the libraries.
        files: the size of each of the run's other files, by which a damaged file is noticed.
        epoch: the epoch whose weights were kept, counted from 1. With folds, it is their mean.
        cause: why the run diverged. Such a run has no `epoch` and no `val_nll`.
    """

    status: Literal["finished", "diverged"]
    ended: str
    training: RunSpec
    warnings: list[str]
    data: DataSummary
    cost: Cost
    versions: dict[str, str]
    files: dict[str, int]
    epoch: int | None = None
    val_nll: float | None = None
    cause: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the record as JSON values, without the fields that are None."""
        return {key: value for key, value in asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Return the record that this release, or an earlier one, has stored."""
        values = with_present_keys(content)
        spec = {
            key: (Recipe if key == "recipe" else Part)(**x) if isinstance(x, dict) else x
            for key, x in values.pop("training").items()
        }
        data, cost = DataSummary(**values.pop("data")), Cost(**values.pop("cost"))
        return cls(training=RunSpec(**spec), data=data, cost=cost, **values)  # type: ignore[arg-type]
