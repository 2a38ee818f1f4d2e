"""Fitted calibrators as JSON files, whose loading runs no code."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

FORMAT = 1


def parameters_of(calibrator: Any) -> dict[str, Any]:
    """A dataclass's, as JSON holds them."""
    return {name: np.asarray(value).tolist() for name, value in asdict(calibrator).items()}


class Saved:
    def save(self, path: str | PathLike[str]) -> None:
        content = {"format": FORMAT, "kind": type(self).__name__, "parameters": parameters_of(self)}
        Path(path).write_text(json.dumps(content))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            content = json.loads(Path(path).read_bytes())
            if (content["format"], content["kind"]) == (FORMAT, cls.__name__):
                return cls(**content["parameters"])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is no saved calibrator: {error}") from None
        raise ValueError(
            f"{path} holds a {content['kind']} in format {content['format']}, and not a "
            f"{cls.__name__} in format {FORMAT}"
        )
