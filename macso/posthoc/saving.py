"""Saves fitted calibrators as JSON files. Loading such a file runs no code."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

FORMAT = 1


def parameters_of(calibrator: Any) -> dict[str, Any]:
    """Return the fields of a calibrator's dataclass as numbers and lists, which JSON can hold."""
    return {name: np.asarray(value).tolist() for name, value in asdict(calibrator).items()}


class Saved:
    """Gives `save` and `load` to a calibrator that is a dataclass of its fitted parameters."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the calibrator's kind and parameters to a JSON file.

        Args:
            path: the file to write. An existing file is replaced.

        Example:
            >>> from pathlib import Path
            >>> from macso.posthoc import TemperatureScaling
            >>> TemperatureScaling(temperature=2.0).save("calibrator.json")
            >>> print(Path("calibrator.json").read_text())
            {"format": 1, "kind": "TemperatureScaling", "parameters": {"temperature": 2.0}}
        """
        content = {"format": FORMAT, "kind": type(self).__name__, "parameters": parameters_of(self)}
        Path(path).write_text(json.dumps(content))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a calibrator from a file that `save` wrote.

        Args:
            path: the file, which must hold a calibrator of this class.

        Returns:
            The fitted calibrator.

        Example:
            >>> from macso.posthoc import TemperatureScaling
            >>> TemperatureScaling(temperature=2.0).save("calibrator.json")
            >>> TemperatureScaling.load("calibrator.json")
            TemperatureScaling(temperature=2.0)
        """
        try:
            content = json.loads(Path(path).read_bytes())
            if (content["format"], content["kind"]) == (FORMAT, cls.__name__):
                return cls(**content["parameters"])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not a saved calibrator: {error}") from None
        raise ValueError(
            f"{path} holds a {content['kind']} in format {content['format']}, and not a "
            f"{cls.__name__} in format {FORMAT}"
        )
