"""An exported model, loaded."""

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
from macso.data.encoders.base import encoder_for
from macso.data.prepared import Array, Prepared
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

VALUES_AT_A_TIME = 2**21  # between two steps of the progress bar


class Prediction(NamedTuple):
    probs: Array  # NaN for an empty row of a file, which keeps its place
    columns: dict[str, Array]  # that identify the rows: their `file`, or the columns that were kept
    notes: list[str]  # what was filled in, skipped or changed in reading them

    @property
    def filled(self) -> Array:
        return ~np.isnan(self.probs[:, 0])


def _in_place(values: Array, positions: Array | None) -> Array:
    """Put back the input's empty rows, as NaN or None."""
    if positions is None or positions[-1] < len(values):
        return values
    empty = None if values.dtype == object else np.nan
    every = np.full((positions[-1] + 1, *values.shape[1:]), empty, values.dtype)
    every[positions] = values
    return every


class Model:
    """From raw inputs to calibrated probabilities, a column for each of ``classes``."""

    def __init__(self, folder: Path, trust_code: bool = False, device: str = "cpu") -> None:
        self.manifest = manifest = Manifest.load(folder)
        if manifest.calibrator not in (RAW, *CALIBRATORS):
            raise UserError(f"{folder}: {unknown('calibrator', manifest.calibrator, CALIBRATORS)}")
        self.classes, self.device = manifest.classes, torch.device(device)
        try:
            self.like = manifest.as_prepared(folder)
            text = manifest.text_settings
            self.network = network.build(manifest, folder, trust_code)
        except (LookupError, TypeError, RuntimeError, SafetensorError) as error:
            raise UserError(f"{folder} is damaged ({cause_of(error)}); copy it again") from None
        self.network.to(self.device)
        self.encoder = None
        if manifest.encoder:
            self.encoder = encoder_for(manifest.encoder, folder / ENCODER, self.like, text)

    def run(self, inputs: Any, keep: Sequence[str] = ()) -> Prediction:
        """Predict, and return the notes instead of warning. ``keep`` names columns to pass on."""
        if taken := set(keep) & set(self._written_names()):
            raise UserError(
                f"the output has a column '{min(taken)}' of its own, so it cannot be kept"
            )
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as closing:
            out = Writer(Path(scratch), None, None, self.like, closing)
            origin = raw_inputs.add(inputs, self.like, out, keep)
            out.finish()
            data = Prepared.open(out.folder)
            assert data
            rows = data.rows(BLOCK)
            if self.encoder:
                rows = rows._replace(inputs=self.encoder.encode(data, BLOCK, self.device))
            count = min(1 + rows.inputs.size // VALUES_AT_A_TIME, len(rows.labels))
            parts = progress(np.array_split(np.arange(len(rows.labels)), count), "Predicting")
            each = (predict(self.network, Batches(rows.take(part), self.device)) for part in parts)
            logits = torch.cat(list(each)).cpu().numpy()
        if not np.isfinite(logits).all():
            row = np.isfinite(logits).all(1).argmin()
            raise UserError(
                f"row {row} lies so far from the training data that the network overflows"
            )
        name, raw = self.manifest.calibrator, Predictions.of_logits(logits, rows.labels)
        probs = calibrated(raw, name, {name: self.manifest.fitted}).probs
        columns = {
            key: _in_place(np.array(x, object), origin.positions)
            for key, x in origin.columns.items()
        }
        return Prediction(_in_place(probs, origin.positions), columns, data.notes)

    def predict_proba(self, inputs: Any) -> Array:
        """``inputs`` are a path, or in memory: a DataFrame, an array, or a list of images or texts.

        A folder's images come in the order of their names. A file's empty row gives a row of NaN.
        """
        found = self.run(inputs)
        for note in found.notes:
            warnings.warn(note, stacklevel=2)
        return found.probs

    def predict(self, inputs: Any) -> list[Label | None]:
        """Return the most probable classes, in the type of the training labels."""
        return list(_most_probable(self.predict_proba(inputs), self.classes))

    def _written_names(self) -> list[str]:
        return ["prediction", *(f"prob_{name}" for name in self.manifest.class_names)]

    def write(self, found: Prediction, path: Path) -> None:
        values = [_most_probable(found.probs, self.manifest.class_names), *found.probs.T]
        write_table(path, found.columns | dict(zip(self._written_names(), values, strict=True)))


def _most_probable(probs: Array, classes: Sequence[Label]) -> Array:
    """Return each row's class, or None for an empty row."""
    return np.array([*classes, None], object)[np.where(np.isnan(probs[:, 0]), -1, probs.argmax(1))]
