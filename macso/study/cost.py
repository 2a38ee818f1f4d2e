"""The time and the disk space that one run costs.

A `Cost` has one of three origins. `guess` works it out from the config alone, `measured` reads it
from finished runs, and `macso.launch.timing` times a few seconds of training. The modules beside
this one add such costs up: `packing` for a job, `space` for the disk check, and `estimate` for
`macso plan`.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median

from macso.data.formats import ENCODER_WEIGHTS, FORMATS
from macso.data.source import Source
from macso.runs import store
from macso.runs.record import RunRecord
from macso.runs.run import Run
from macso.runs.spec import RunSpec
from macso.system.files import digest
from macso.system.phrases import counted

START_SECONDS = 0.5  # that a run takes besides its epochs
STEP_PASSES = 3  # a training step costs as much as this many forward passes


@dataclass(frozen=True)
class Cost:
    """What one run is expected to cost.

    Attributes:
        epoch_seconds: the time of one epoch, with its validation.
        bytes: the size of the run's files.
        basis: what the figures rest on, in words.
        rows: the number of rows in `train`, `val` and `test`. A guess has none.
        classes: the number of classes. It is 0 in a guess.
    """

    epoch_seconds: float
    bytes: float
    basis: str
    rows: dict[str, int] = field(default_factory=dict)
    classes: int = 0


@dataclass(frozen=True)
class Network:
    """The figures from which a network's cost is guessed. The defaults serve any other network.

    Attributes:
        seconds: the time for one input value in one epoch, on one CPU core. The default is that
            of ResNet-56.
        parameters: the number of weights. All of macso's small networks lie below the default.
        trained: how many of them are stored if the pretrained weights are frozen.
    """

    seconds: float = 2e-6
    parameters: float = 0.3e6
    trained: float = 0.3e6


MLP = "macso.models.mlp:mlp"
NETWORKS = {
    MLP: Network(seconds=1.5e-8),  # at a width of 128
    "macso.models.table_mlp:table_mlp": Network(seconds=1.5e-7, parameters=0.05e6),
    "macso.models.linear:linear": Network(seconds=1e-8),
    "macso.models.cnn:cnn": Network(seconds=2e-7),
    "macso.models.whitened:Whitened": Network(seconds=1.5e-7),
    "macso.models.resnet:resnet8": Network(seconds=3e-7),
    "macso.models.resnet:resnet56": Network(parameters=0.6e6),
    "macso.models.resnet:resnet50_tiny": Network(parameters=24e6),
    "macso.models.xray:xray_resnet50": Network(parameters=47e6, trained=23.5e6),
    "macso.models.named:named": Network(parameters=25e6),
}


def _text_model(weights: Path) -> Network:
    """Return the figures of a text model from the size of its file, or else those of BERT."""
    parameters = weights.stat().st_size / 4 if weights.exists() else 110e6
    return Network(1.2e-11 * parameters, parameters)  # MiniLM takes 0.3 ms for a byte of text


def guess(spec: RunSpec, source: Source) -> Cost:
    """Return a run's cost on one CPU core from the config alone, before any data is read."""
    network, recipe = NETWORKS.get(spec.model.target, Network()), spec.recipe
    extent = FORMATS[source.origins[0].format].extent
    values = source.origins[0].size  # each byte of the source stands for one input value
    if source.encoding and source.is_tokenized:
        network = _text_model(source.encoding.folder / ENCODER_WEIGHTS)
    elif source.encoding:  # an encoder turns a row into a few hundred features
        values = 500 * extent.rows if extent else values // 20
    if recipe.train_size:
        values = min(values, recipe.train_size * 3 * (source.image_size or 32) ** 2)
    widening = max(1, spec.model.settings["width"] / 128) if spec.model.target == MLP else 1
    settings, logits = spec.model.settings, 0.0
    is_frozen = spec.pretrained and (settings.get("freeze") or settings.get("lora"))
    stored = network.trained if is_frozen else network.parameters
    if extent:
        logits = extent.classes * (extent.test + (extent.rows - extent.test) * recipe.val_share)
    return Cost(
        values * network.seconds * widening,
        4 * (recipe.networks * stored + logits),
        "a guess",
    )


def rough_seconds(spec: RunSpec, source: Source) -> float:
    """Return the guessed time of a whole run on one CPU core."""
    return START_SECONDS + spec.recipe.total_epochs * guess(spec, source).epoch_seconds


def kind_of(run: Run) -> str:
    """Return a key that is equal for runs whose epochs cost about the same.

    The loss is no part of the key, since it hardly changes the cost.
    """
    recipe = run.spec.recipe
    sizes = recipe.batch_size, recipe.train_size, recipe.precision, recipe.imbalance
    extra_passes = [part.target for part in (run.spec.algorithm, run.spec.average) if part]
    return digest(run.data.name, repr(run.spec.model), sizes, extra_passes)


def _epoch_seconds(record: RunRecord) -> float:
    """Return the time of an epoch. For a reference model, fitting one fold counts as an epoch."""
    cost = record.cost
    return cost.epoch_seconds or (cost.training_seconds or 0) / record.training.recipe.total_epochs


def measured(runs: Iterable[Run]) -> dict[str, Cost]:
    """Return the typical cost of the finished runs among ``runs``, keyed by `kind_of`."""
    by_kind = defaultdict(list)
    for run in runs:
        if (record := store.finished(run.folder)) and record.status == "finished":
            by_kind[kind_of(run)].append(record)
    return {
        kind: Cost(
            epoch_seconds=median(map(_epoch_seconds, records)),
            bytes=fmean(sum(record.files.values()) for record in records),
            basis=f"{counted(len(records), 'finished run')} on {records[0].cost.device}",
            rows={split: sum(counts) for split, counts in records[0].data.counts.items()},
            classes=len(records[0].data.classes),
        )
        for kind, records in by_kind.items()
    }
