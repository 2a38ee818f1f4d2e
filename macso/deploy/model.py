"""An exported model, loaded."""

import tempfile
import warnings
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
from macso.deploy.manifest import ENCODER, Manifest
from macso.errors import UserError, cause_of, unknown
from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.evaluation.predictions import Predictions
from macso.evaluation.scores import calibrated
from macso.files import write_table
from macso.training.inference import predict
from macso.waiting import progress

VALUES_AT_A_TIME = 2**21  # between two steps of the progress bar


class Prediction(NamedTuple):
    probs: Array
    files: list[str]  # the rows' names, if they came from a folder
    notes: list[str]  # what was filled in, skipped or changed in reading them


class Model:
    """From raw inputs to calibrated probabilities, a column for each of ``classes``."""

    def __init__(self, folder: Path, trust_code: bool = False, device: str = "cpu") -> None:
        self.manifest = manifest = Manifest.load(folder)
        if manifest.calibrator not in (RAW, *CALIBRATORS):
            raise UserError(f"{folder}: {unknown('calibrator', manifest.calibrator, CALIBRATORS)}")
        self.classes, self.device = manifest.classes, torch.device(device)
        try:
            self.like = manifest.as_prepared(folder)
            self.network = network.build(manifest, folder, trust_code)
        except (LookupError, TypeError, RuntimeError, SafetensorError) as error:
            raise UserError(f"{folder} is damaged ({cause_of(error)}); copy it again") from None
        self.network.to(self.device)
        self.encoder = None
        if manifest.encoder:
            self.encoder = encoder_for(manifest.encoder, folder / ENCODER, self.like)

    def run(self, inputs: Any) -> Prediction:
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as closing:
            out = Writer(Path(scratch), None, None, self.like, closing)
            files = raw_inputs.add(inputs, self.like, out)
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
        return Prediction(probs, files, data.notes)

    def predict_proba(self, inputs: Any) -> Array:
        """``inputs`` are a path, or in memory: a DataFrame, an array, or a list of images or texts.

        A folder's images come in the order of their names.
        """
        found = self.run(inputs)
        for note in found.notes:
            warnings.warn(note, stacklevel=2)
        return found.probs

    def predict(self, inputs: Any) -> list[str]:
        """The most probable classes."""
        return [self.classes[number] for number in self.predict_proba(inputs).argmax(1)]

    def write(self, found: Prediction, path: Path) -> None:
        columns: dict[str, Any] = {"file": found.files} if found.files else {}
        columns["prediction"] = np.array(self.classes, object)[found.probs.argmax(1)]
        names = (f"prob_{name}" for name in self.classes)
        write_table(path, columns | dict(zip(names, found.probs.T, strict=True)))
