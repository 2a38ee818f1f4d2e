"""Reads and writes model.json, the manifest that describes an exported model's folder.

docs/shipping.md gives the format. The records below have the keys of the file as their fields.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError

from macso.config.parts import HUGGING_FACE
from macso.conformal import ConformalSets
from macso.data.encoders.text_settings import TextSettings
from macso.data.prepared import Prepared
from macso.data.tables.schema import Schema
from macso.migrations.models import from_format_1
from macso.runs.spec import Part
from macso.system.errors import UserError, cause_of
from macso.system.files import digest, file_digest, read_json, write_text
from macso.system.ownership import is_within

FORMAT = 2
NAME, WEIGHTS, ENCODER, CODE = "model.json", "weights.safetensors", "encoder", "code"
PREDICTORS = "predictors."  # starts the names of the predictors' tensors among the weights
CARD, FIGURE, ONNX = "README.md", "risks.png", "model.onnx"
Label = str | int | bool
Step = dict[str, Any]  # a step's name under "step", and its arguments; see docs/shipping.md


@dataclass(frozen=True)
class InputFormat:
    """The form into which raw inputs are converted. The fields are also fields of `Prepared`."""

    shape: list[int]
    dtype: str
    levels: tuple[float, float] | None = None
    framed_for: str | None = None
    table: Schema | None = None


@dataclass(frozen=True)
class Preparation:
    """The module that normalises the network's inputs: its class's name, and its arguments."""

    kind: str
    settings: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Architecture(Part):
    """The network's builder and its settings, with the sizes of its input."""

    sizes: dict[str, int | tuple[int, int]]  # the builder's `in_channels` and `image_size`
    dropout: float | None = None
    folds: int | None = None  # the number of networks in each member, whose logits are averaged


@dataclass(frozen=True, kw_only=True)
class Predictor(Part):
    """A predictor's builder and settings, with its other arguments for each network in turn."""

    contexts: list[dict[str, int]]


@dataclass(frozen=True)
class Provenance:
    """The run that was exported, and the version of macso that exported it."""

    study: str
    dataset: str
    method: str
    seed: int
    macso: str


@dataclass(frozen=True)
class OnnxInput:
    """An input of model.onnx. An axis of variable length has a name in place of a size."""

    name: str
    dtype: str
    shape: list[str | int]


@dataclass(frozen=True)
class OnnxInterface:
    """The inputs of model.onnx, and the steps that turn raw data into them."""

    opset: int
    inputs: list[OnnxInput]
    steps: list[Step]


@dataclass(frozen=True)
class Manifest:
    """The content of model.json.

    Attributes:
        classes: the classes, in the type of the training labels.
        class_names: the classes, as the training data spells them.
        encoder: the name of the frozen encoder or of the fine-tuned text model, if there is one.
        text: the settings of that encoder, if it encodes texts.
        members: the number of networks in the ensemble, or 1.
        fitted: the calibrator's parameters, which are the arguments of its class.
        class_shares: each class's share of the rows that the model was trained and calibrated on.
        event: with two classes, the index of the class whose risk is predicted.
        threshold: the risk from which the event is predicted, or None for the likelier class.
        sets: the settings and cutoffs of the conformal sets, if the model has them.
        files: the SHA-256 checksum of every other file in the folder, by the file's name.
    """

    __pydantic_config__ = ConfigDict(extra="forbid")

    classes: list[Label]
    class_names: list[str]
    inputs: InputFormat
    encoder: str | None
    text: TextSettings | None
    preparation: Preparation
    network: Architecture
    members: int
    calibrator: str
    fitted: dict[str, Any] | None
    origin: Provenance
    onnx: OnnxInterface | None
    files: dict[str, str]
    class_shares: list[float] | None = None  # Format 1 lacks this and the fields below.
    event: int | None = None
    threshold: float | None = None
    predictor: Predictor | None = None
    sets: ConformalSets | None = None

    @property
    def is_fine_tuned(self) -> bool:
        """Return whether the network holds the text model, so that `encoder` only tokenizes."""
        return self.network.target == HUGGING_FACE

    def as_prepared(self, folder: Path) -> Prepared:
        """Return a prepared set without rows, as a template for converting new inputs."""
        no_rows: dict[str, Any] = {"blocks": [], "notes": [], "sizes": {}}
        fields = no_rows | vars(self.inputs)
        return Prepared(folder, self.class_names, official=False, stratify=False, **fields)

    def save(self, folder: Path) -> None:
        """Write model.json, with a checksum of its content."""
        content = {"format": FORMAT, **asdict(self)}
        write_text(folder / NAME, json.dumps(content | {"checksum": digest(content)}, indent=1))

    @staticmethod
    def was_edited(folder: Path) -> bool:
        """Return whether the content of model.json no longer matches its own checksum."""
        content = read_json(folder / NAME)
        return "checksum" in content and content.pop("checksum") != digest(content)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read model.json, in any released format, without checking the other files."""
        content = read_json(folder / NAME) if (folder / NAME).is_file() else None
        if not isinstance(content, dict):
            raise UserError(f"{folder} is not an exported model: {NAME} is missing or damaged")
        if (version := content.pop("format", None)) not in (1, FORMAT):
            raise UserError(
                f"{folder} has format {version}, but this macso reads up to {FORMAT}. Upgrade it."
            )
        content.pop("checksum", None)
        try:
            if not all(map(is_within, content["files"])):
                raise LookupError("it names a file outside the folder")
            if version == 1:
                content = from_format_1(content, folder)
            return TypeAdapter(cls).validate_python(content)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (TypeError, LookupError, AttributeError) as error:
            cause = cause_of(error)
        raise UserError(f"{folder / NAME} is damaged ({cause})")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read model.json, and check the other files against their checksums.

        Users may edit the model card and delete its figure and model.onnx.
        """
        manifest = cls.read(folder)
        for name, checksum in manifest.files.items():
            path = folder / name
            if name == CARD or (name in (FIGURE, ONNX) and not path.exists()):
                continue
            if not path.is_file() or file_digest(path) != checksum:
                raise UserError(
                    f"{path} is missing, cut short or changed: its checksum is not that in {NAME}. "
                    "Copy the folder again."
                )
        return manifest
