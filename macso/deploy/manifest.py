"""model.json, which describes an exported folder. docs/shipping.md has the format."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from macso.data.encoders.text_settings import TextSettings
from macso.data.prepared import Prepared
from macso.data.tables.schema import Schema
from macso.migrations.models import from_format_1
from macso.system.errors import UserError, cause_of
from macso.system.files import digest, file_digest, read_json, write_text
from macso.system.ownership import is_within

FORMAT = 2
NAME, WEIGHTS, ENCODER, CODE = "model.json", "weights.safetensors", "encoder", "code"
CARD, ONNX = "README.md", "model.onnx"
Label = str | int | bool


@dataclass(frozen=True)
class Manifest:
    classes: list[Label]  # in the type of the training labels
    class_names: list[str]  # as the training data spells them
    inputs: dict[str, Any]  # what raw inputs are made into, as a prepared set describes it
    encoder: str | None
    text: dict[str, Any] | None  # a text encoder's `TextSettings`
    preparation: dict[str, Any]  # its `kind`, and its settings
    network: dict[str, Any]  # its `target`, `settings` and `sizes`
    members: int
    calibrator: str
    fitted: dict[str, Any] | None
    origin: dict[str, Any]  # the study, data set, method, seed and version that it came from
    onnx: dict[str, Any] | None  # how to prepare the inputs of model.onnx
    files: dict[str, str]  # by name, the SHA-256 checksums of the others

    @property
    def schema(self) -> Schema | None:
        return Schema.from_json(self.inputs["table"]) if self.inputs["table"] else None

    @property
    def text_settings(self) -> TextSettings | None:
        return TextSettings(**self.text) if self.text else None

    def as_prepared(self, folder: Path) -> Prepared:
        """A set without rows, whose likeness new inputs take as a shifted set does."""
        given: dict[str, Any] = {"blocks": [], "notes": [], "sizes": {}}
        given |= self.inputs | {"table": self.schema}
        return Prepared(folder, self.class_names, official=False, stratify=False, **given)

    def save(self, folder: Path) -> None:
        content = {"format": FORMAT, **asdict(self)}
        write_text(folder / NAME, json.dumps(content | {"checksum": digest(content)}, indent=1))

    @staticmethod
    def was_edited(folder: Path) -> bool:
        content = read_json(folder / NAME)
        return "checksum" in content and content.pop("checksum") != digest(content)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the description, in any released format, without checking the other files."""
        content = read_json(folder / NAME) if (folder / NAME).is_file() else None
        if not isinstance(content, dict):
            raise UserError(f"{folder} is no exported model: it has no whole {NAME}")
        if (found := content.pop("format", None)) not in (1, FORMAT):
            raise UserError(
                f"{folder} has format {found}, but this macso reads up to {FORMAT}. Upgrade it."
            )
        content.pop("checksum", None)
        try:
            if not all(map(is_within, content["files"])):
                raise LookupError("it names a file outside the folder")
            return cls(**(from_format_1(content, folder) if found == 1 else content))
        except (TypeError, LookupError, AttributeError) as error:
            raise UserError(f"{folder / NAME} is damaged ({cause_of(error)})") from None

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the description, and check every file. The card may be edited, and ONNX deleted."""
        manifest = cls.read(folder)
        for name, checksum in manifest.files.items():
            path = folder / name
            if name == CARD or (name == ONNX and not path.exists()):
                continue
            if not path.is_file() or file_digest(path) != checksum:
                raise UserError(
                    f"{path} is missing, cut short or changed: its checksum is not that in {NAME}. "
                    "Copy the folder again."
                )
        return manifest
