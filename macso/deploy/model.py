"""The model that `macso.load` returns. It maps raw inputs to calibrated probabilities."""

import tempfile
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError

from macso.data.batches import Batches
from macso.data.encoders.encoder import encoder_for
from macso.data.prepared import Array, Prepared, Rows
from macso.data.readers.unlabelled import BLOCK
from macso.data.writer import Writer
from macso.deploy import inputs as raw_inputs
from macso.deploy import network
from macso.deploy.manifest import ENCODER, Label, Manifest
from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.evaluation.scores import calibrated
from macso.predictions.base import Predictions
from macso.system.errors import UserError, cause_of, unknown
from macso.system.files import write_table
from macso.system.progress_bars import progress
from macso.training.inference import predict

VALUES_AT_A_TIME = 2**21  # the number of input values in one step of the progress bar


class Prediction(NamedTuple):
    """The result of `Model.run`.

    Attributes:
        probs: the calibrated probabilities. An empty row of a file keeps its place, and is NaN.
        columns: what identifies the rows: the `file` of each image, or the columns that were kept.
        notes: what was filled in, skipped or changed while the inputs were read.
    """

    probs: Array
    columns: dict[str, Array]
    notes: list[str]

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
        self.classes, self.device = manifest.classes, torch.device(device)
        self.like = manifest.as_prepared(folder)  # the form that new inputs are given
        try:
            self.network = network.build(manifest, folder, trust_code)
        except (LookupError, TypeError, RuntimeError, SafetensorError) as error:
            raise UserError(f"{folder} is damaged ({cause_of(error)}); copy it again") from None
        self.network.to(self.device)
        self.encoder = None
        if manifest.encoder:
            self.encoder = encoder_for(manifest.encoder, folder / ENCODER, self.like, manifest.text)

    def run(self, inputs: Any, keep: Sequence[str] = ()) -> Prediction:
        """Predict, and return any notes about the inputs in place of warning about them.

        Args:
            inputs: anything that `predict_proba` takes.
            keep: the names of a table's columns to copy into the result, such as an id.

        Returns:
            A `Prediction`, with `probs`, the kept `columns`, and `notes`.

        Example:
            >>> import macso
            >>> row = {"id": "A7", "age": 42, "weight": 52, "town": "Oslo"}
            >>> result = macso.load("model").run(row, keep=["id"])
            >>> result.columns["id"].tolist(), result.probs.round(2).tolist(), result.notes
            (['A7'], [[0.05, 0.95]], [])
        """
        if clashes := set(keep) & set(self._output_columns()):
            name = min(clashes)
            raise UserError(f"the output has a column '{name}' of its own, so it cannot be kept")
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as closing:
            out = Writer(Path(scratch), None, None, self.like, closing)
            origin = raw_inputs.add(inputs, self.like, out, keep)
            out.finish()
            data = Prepared.open(out.folder)
            assert data
            rows = data.rows(BLOCK)
            if self.encoder:
                rows = rows._replace(inputs=self.encoder.encode(data, BLOCK, self.device))
            logits = self._logits(rows)
        name, raw = self.manifest.calibrator, Predictions.of_logits(logits, rows.labels)
        probs = calibrated(raw, name, {name: self.manifest.fitted}).probs
        columns = {key: origin.pad(np.array(x, object)) for key, x in origin.columns.items()}
        return Prediction(origin.pad(probs), columns, data.notes)

    def _logits(self, rows: Rows) -> Array:
        """Return the network's logits for the rows, and show a progress bar meanwhile."""
        count = min(1 + rows.inputs.size // VALUES_AT_A_TIME, len(rows.labels))
        parts = progress(np.array_split(np.arange(len(rows.labels)), count), "Predicting")
        outputs = [predict(self.network, Batches(rows.take(part), self.device)) for part in parts]
        logits = torch.cat(outputs).cpu().numpy()
        if not np.isfinite(logits).all():
            row = np.isfinite(logits).all(1).argmin()
            raise UserError(
                f"row {row} lies so far from the training data that the network overflows"
            )
        return logits

    def predict_proba(self, inputs: Any) -> Array:
        """Return the calibrated probabilities of the inputs.

        A value that is filled in, unknown or far outside the training range causes a warning.

        Args:
            inputs: the path of a file or folder, a DataFrame, one row as a dict, an array, or a
                list of images or texts. A folder's images are read in the order of their names.

        Returns:
            An array with a row for each input, and a column for each of `classes`. An empty row of
            a file gives a row of NaN.

        Example:
            >>> import macso
            >>> model = macso.load("model")
            >>> model.predict_proba({"age": 42, "weight": 52, "town": "Oslo"}).round(2).tolist()
            [[0.05, 0.95]]
        """
        result = self.run(inputs)
        for note in result.notes:
            warnings.warn(note, stacklevel=2)
        return result.probs

    def predict(self, inputs: Any) -> list[Label | None]:
        """Return the most probable class of each input.

        Args:
            inputs: anything that `predict_proba` takes.

        Returns:
            A list of classes, in the type of the training labels. An empty row gives None.

        Example:
            >>> import macso
            >>> macso.load("model").predict({"age": 42, "weight": 52, "town": "Oslo"})
            ['well']
        """
        return list(_most_probable(self.predict_proba(inputs), self.classes))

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
        values = [_most_probable(result.probs, self.manifest.class_names), *result.probs.T]
        write_table(path, result.columns | dict(zip(self._output_columns(), values, strict=True)))


def _most_probable(probs: Array, classes: Sequence[Label]) -> Array:
    """Return each row's class, or None for an empty row."""
    labels = np.array(classes, object)[probs.argmax(1)]
    labels[np.isnan(probs[:, 0])] = None
    return labels
