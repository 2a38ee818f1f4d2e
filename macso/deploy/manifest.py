"""model.json, which describes an exported folder. docs/shipping.md has the format."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from macso.data.prepared import Prepared
from macso.errors import UserError
from macso.files import read_json, whole, write_json

FORMAT = 1
NAME, WEIGHTS, ENCODER, CODE = "model.json", "weights.safetensors", "encoder", "code"


@dataclass(frozen=True)
class Manifest:
    classes: list[str]
    inputs: dict[str, Any]  # what raw inputs are made into, as a prepared set describes it
    encoder: str | None
    preparation: dict[str, Any]  # its `kind`, and its settings
    network: dict[str, Any]  # its `target`, `settings` and `sizes`
    members: int
    calibrator: str
    fitted: dict[str, Any] | None
    origin: dict[str, Any]  # the study, data set, method, seed and version that it came from
    files: dict[str, int]  # by name, the sizes of the others

    def as_prepared(self, folder: Path) -> Prepared:
        """A set without rows, whose likeness new inputs take as a shifted set does."""
        empty: dict[str, Any] = {"blocks": [], "notes": [], "sizes": {}}
        return Prepared(
            folder, self.classes, official=False, stratify=False, **empty, **self.inputs
        )

    def save(self, folder: Path) -> None:
        write_json(folder / NAME, {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = read_json(folder / NAME) if folder.is_dir() else None
        if not isinstance(content, dict):
            raise UserError(f"{folder} is no exported model: it has no whole {NAME}")
        if (found := content.pop("format", None)) != FORMAT:
            raise UserError(
                f"{folder} has format {found}, but this macso reads {FORMAT}. Upgrade it."
            )
        try:
            manifest = cls(**content)
        except TypeError as error:
            raise UserError(f"{folder / NAME} is damaged: {error}") from None
        for name, size in manifest.files.items():
            if not whole(folder, {name: size}):
                raise UserError(f"{folder / name} is missing or cut short; copy the folder again")
        return manifest
