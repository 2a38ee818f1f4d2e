"""The model that `macso.load` returns. It maps raw inputs to calibrated probabilities."""

import shutil
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError

from macso.data.encoders.encoder import encoder_for
from macso.data.prepared import Array
from macso.data.readers.unlabelled import BLOCK
from macso.deploy import network
from macso.deploy.base_rate import BaseRate, logit_shift
from macso.deploy.inputs import Converter, RowOrigin
from macso.deploy.manifest import ENCODER, NAME, Label, Manifest
from macso.deploy.set_columns import set_column_names, set_columns
from macso.deploy.target import check_target, replacing
from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.metrics.inputs import softmax
from macso.system.errors import UserError, cause_of, unknown
from macso.system.files import write_table
from macso.system.progress_bars import progress
from macso.training.inference import CPU_VALUES, GPU_VALUES

CPU_ROWS = 1024  # The hidden layers of a larger batch of narrow rows would not fit the cache.
NO_SETS = (
    "The conformal sets are left out, because their coverage does not hold at another base rate. "
    "Export the model with --by-class for sets that keep it."
)


class Prediction(NamedTuple):
    """The result of `Model.run`.

    Attributes:
        probs: the calibrated probabilities. An empty row of a file keeps its place, and is NaN.
        columns: what identifies the rows: the `file` of each image, or the columns that were kept.
        notes: what was filled in, skipped or changed while the inputs were read.
        sets: whether each class is in each row's conformal set, or None if there are no sets.
    """

    probs: Array
    columns: dict[str, Array]
    notes: list[str]
    sets: Array | None = None

    @property
    def filled(self) -> Array:
        """Return a mask of the rows that have a prediction."""
        return ~np.isnan(self.probs[:, 0])


class Model:
    """An exported model, with its preprocessing, encoder, networks and calibrator.

    The arguments are described at `macso.load`, which makes such a model.

    Attributes:
        classes: the classes in the order of the probabilities, typed as the training labels were.
    """

    def __init__(self, folder: Path, trust_code: bool = False, device: str = "cpu") -> None:
        self.manifest = manifest = Manifest.load(folder)
        if manifest.calibrator not in (RAW, *CALIBRATORS):
            raise UserError(f"{folder}: {unknown('calibrator', manifest.calibrator, CALIBRATORS)}")
        if manifest.sets and len(manifest.sets.cutoffs) != len(manifest.classes):
            raise UserError(f"{folder / NAME} is damaged (sets: each class needs a cutoff)")
        self.classes, self.device = manifest.classes, torch.device(device)
        self.folder = folder.absolute()
        self.like = manifest.as_prepared(self.folder)  # the form that new inputs are given
        self.converter = Converter(self.like)
        try:
            self.network = network.build(manifest, folder, trust_code)
            self.calibrator = None
            if manifest.calibrator != RAW:
                kind = resolve_name(CALIBRATORS[manifest.calibrator].target)
                self.calibrator = kind(**manifest.fitted or {})
        except (LookupError, TypeError, RuntimeError, SafetensorError) as error:
            raise UserError(f"{folder} is damaged ({cause_of(error)}); copy it again") from None
        self.network.to(self.device)
        self.encoder = None
        if manifest.encoder:
            self.encoder = encoder_for(
                manifest.encoder, folder / ENCODER, self.like, manifest.text, manifest.is_fine_tuned
            )

    @property
    def event(self) -> Label | None:
        """Return the class whose risk is predicted, or None unless the model has two classes."""
        return None if self.manifest.event is None else self.classes[self.manifest.event]

    @property
    def threshold(self) -> float | None:
        """Return the risk from which `predict` gives the event, or None for the likelier class."""
        return self.manifest.threshold

    def run(
        self, inputs: Any, keep: Sequence[str] = (), base_rate: BaseRate | None = None
    ) -> Prediction:
        """Predict, and return any notes about the inputs in place of warning about them.

        Args:
            inputs: anything that `predict_proba` takes.
            keep: the names of a table's columns to copy into the result, such as an id.
            base_rate: as for `predict_proba`.

        Returns:
            A `Prediction`, with `probs`, the kept `columns`, `notes`, and any conformal `sets`.

        Example:
            >>> import macso
            >>> row = {"id": "A7", "age": 42, "weight": 52, "town": "Oslo"}
            >>> result = macso.load("model").run(row, keep=["id"])
            >>> result.columns["id"].tolist(), result.probs.round(2).tolist(), result.notes
            (['A7'], [[0.05, 0.95]], [])
        """
        kind, taken = self.manifest.sets, self._output_columns()
        taken += set_column_names(self.manifest.class_names) if kind else []
        if clashes := set(keep) & set(taken):
            name = min(clashes)
            raise UserError(f"the output has a column '{name}' of its own, so it cannot be kept")
        logits, origin, notes = calibrated_logits(self, inputs, keep, base_rate)
        columns = {key: origin.pad(np.array(x, object)) for key, x in origin.columns.items()}
        result = Prediction(origin.pad(softmax(logits)), columns, notes)
        if kind is None:
            return result
        if base_rate is not None and not kind.by_class:
            return result._replace(notes=[*notes, NO_SETS])
        sets = np.zeros(result.probs.shape, bool)
        sets[result.filled] = sets_of(self, logits, base_rate)
        return result._replace(sets=sets)

    def predict_proba(self, inputs: Any, base_rate: BaseRate | None = None) -> Array:
        """Return the calibrated probabilities of the inputs.

        A value that is filled in, unknown or far outside the training range causes a warning.

        Args:
            inputs: the path of a file or folder, a DataFrame, one row as a dict, an array, or a
                list of images or texts. A folder's images are read in the order of their names.
            base_rate: the event's share among cases like these inputs, or a dict of shares by
                class. The probabilities are corrected from the training data's shares to these.

        Returns:
            An array with a row for each input, and a column for each of `classes`. An empty row of
            a file gives a row of NaN.

        Example:
            >>> import macso
            >>> model = macso.load("model")
            >>> model.predict_proba({"age": 42, "weight": 52, "town": "Oslo"}).round(2).tolist()
            [[0.05, 0.95]]
        """
        logits, origin, notes = calibrated_logits(self, inputs, base_rate=base_rate)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return origin.pad(softmax(logits))

    def predict_sets(self, inputs: Any) -> Array:
        """Return the conformal set of each input. The model card says what the sets guarantee.

        Args:
            inputs: anything that `predict_proba` takes.

        Returns:
            A boolean array with a row for each input, and a column for each of `classes`. An empty
            row of a file gives an empty set.

        Example:
            The folder "with-sets" was exported with `--coverage 0.9`:

            >>> import macso
            >>> model = macso.load("with-sets")
            >>> model.predict_sets({"age": 42, "weight": 52, "town": "Oslo"}).tolist()
            [[False, True]]
        """
        if self.manifest.sets is None:
            raise UserError("this model has no conformal sets; export it with --coverage")
        result = self.run(inputs)
        for note in result.notes:
            warnings.warn(note, stacklevel=2)
        assert result.sets is not None
        return result.sets

    def predict(self, inputs: Any, base_rate: BaseRate | None = None) -> list[Label | None]:
        """Return the class of each input.

        It is the most probable class, unless the model has a `threshold`. Then it is the `event`
        wherever the risk is at least that threshold.

        Args:
            inputs: anything that `predict_proba` takes.
            base_rate: as for `predict_proba`. It is applied before the threshold.

        Returns:
            A list of classes, in the type of the training labels. An empty row gives None.

        Example:
            >>> import macso
            >>> macso.load("model").predict({"age": 42, "weight": 52, "town": "Oslo"})
            ['well']
        """
        return list(self._decisions(self.predict_proba(inputs, base_rate), self.classes))

    def _decisions(self, probs: Array, classes: Sequence[Label]) -> Array:
        """Return each row's class, or None for an empty row."""
        event, threshold = self.manifest.event, self.threshold
        if event is None or threshold is None:
            chosen = probs.argmax(1)
        else:
            chosen = np.where(probs[:, event] >= threshold, event, 1 - event)
        labels = np.array(classes, object)[chosen]
        labels[np.isnan(probs[:, 0])] = None
        return labels

    def save(self, folder: str | PathLike[str]) -> None:
        """Copy the model to a folder, from which `macso.load` reads it.

        Args:
            folder: a new or empty folder, or an unchanged exported model, which is replaced.

        Example:
            >>> import macso
            >>> macso.load("model").save("copy")
            >>> macso.load("copy").classes
            ['ill', 'well']
        """
        check_target(Path(folder))
        with replacing(Path(folder)) as new:
            for name in (NAME, *self.manifest.files):
                if (self.folder / name).is_file():  # The card and model.onnx may be deleted.
                    (new / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self.folder / name, new / name)
            try:
                is_same = Manifest.load(new) == self.manifest
            except UserError:
                is_same = False
            if not is_same:
                raise UserError(
                    f"the model cannot be saved, since {self.folder} was changed or deleted after "
                    "the model was loaded from it"
                )

    def _output_columns(self) -> list[str]:
        return ["prediction", *(f"prob_{name}" for name in self.manifest.class_names)]

    def write(self, result: Prediction, path: Path) -> None:
        """Write predictions to a CSV file, as `macso predict` does.

        Args:
            result: what `run` returned.
            path: the file to write.

        Example:
            >>> import macso, pathlib
            >>> model, path = macso.load("model"), pathlib.Path("predictions.csv")
            >>> model.write(model.run({"age": 42, "weight": 52, "town": "Oslo"}), path)
            >>> path.read_text().splitlines()[0]
            '"prediction","prob_ill","prob_well"'
        """
        values = [self._decisions(result.probs, self.manifest.class_names), *result.probs.T]
        columns = result.columns | dict(zip(self._output_columns(), values, strict=True))
        if result.sets is not None:
            columns |= set_columns(result.sets, result.filled, self.manifest.class_names)
        write_table(path, columns)


def sets_of(model: Model, logits: Array, base_rate: BaseRate | None = None) -> Array:
    """Return the conformal sets of calibrated logits.

    A base rate's correction is undone first, since the cutoffs were fitted without it.
    """
    assert model.manifest.sets
    shift = 0 if base_rate is None else logit_shift(model.manifest, base_rate)
    return model.manifest.sets.predict(softmax(logits - shift))


def calibrated_logits(
    model: Model, inputs: Any, keep: Sequence[str] = (), base_rate: BaseRate | None = None
) -> tuple[Array, RowOrigin, list[str]]:
    """Return the logits of the rows that are not empty, where those came from, and any notes."""
    shift = None if base_rate is None else logit_shift(model.manifest, base_rate)
    with model.converter.converted(inputs, keep) as found:
        rows = found.rows
        if model.encoder and found.data:
            rows = model.encoder.encode(found.data, BLOCK, model.device)
        logits = _network_logits(model, rows)
    if model.calibrator:
        # With a first logit of -1, a single row cannot be mistaken for probabilities.
        logits = model.calibrator.transform(logits - logits[:, :1] - 1)
    return logits if shift is None else logits + shift, found.origin, found.notes


@torch.inference_mode()
def _network_logits(model: Model, rows: Array) -> Array:
    """Return the network's logits for stored rows, and show a progress bar meanwhile."""
    if model.device.type == "cpu":
        size = max(1, min(CPU_VALUES // rows[0].size, CPU_ROWS))
    else:
        size = max(1, GPU_VALUES // rows[0].size)
    starts, logits = range(0, len(rows), size), np.empty((len(rows), len(model.classes)))
    for start in progress(starts, "Predicting") if starts[1:] else starts:
        batch = torch.from_numpy(np.array(rows[start : start + size], order="C"))
        logits[start : start + size] = model.network(batch.to(model.device)).cpu().numpy()
    if not np.isfinite(logits).all():
        row = np.isfinite(logits).all(1).argmin()
        raise UserError(f"row {row} lies so far from the training data that the network overflows")
    return logits
