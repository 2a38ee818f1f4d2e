"""The base class and the number types of all settings, and how a mistake in them is reported.

`check` validates values with pydantic, and turns its first error into a `Mistake` that names the
place in the config, such as ``methods.mine.penalty.beta``.
"""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from macso.system.errors import UserError, unknown


def _refuse_bool(value: object) -> object:
    """Refuse `true` and `false`, which pydantic would read as the numbers 1 and 0."""
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Number = Annotated[float, BeforeValidator(_refuse_bool)]
Whole = Annotated[int, BeforeValidator(_refuse_bool), Field(ge=0, le=10**9)]
Count = Annotated[Whole, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
Item = TypeVar("Item")
Several = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]  # a single item needs no brackets


class Mistake(UserError):
    """A mistake at a place in the merged config. `Config.blame` adds the name of the file."""

    def __init__(self, place: tuple[str, ...], cause: str) -> None:
        super().__init__(": ".join(filter(None, [".".join(place), cause])))
        self.place = place


class Settings(BaseModel):
    """A frozen group of settings, which refuses unknown keys and suggests the nearest key."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            raise ValueError(f"expected settings as `key: value`, not {values!r}")
        for key in values:
            if key not in cls.model_fields and cls.model_config.get("extra") != "allow":
                raise ValueError(unknown("setting", key, cls.model_fields))
        # For a setting that is empty by default, `ood: null` means the same as `ood: {}`.
        empty = {name for name, field in cls.model_fields.items() if field.default in ((), {})}
        return {key: x for key, x in values.items() if x is not None or key not in empty}


Checked = TypeVar("Checked", bound=Settings)


def check(kind: type[Checked], values: object, *place: str) -> Checked:
    """Return the values as settings of this ``kind``, or raise a `Mistake` below ``place``."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if first["type"] == "dict_type":
            cause = "expected a name, or settings as `key: value`"
        if first["type"] not in ("value_error", "missing"):
            cause += f", not {first['input']!r}"
        # pydantic's location also holds list indices and the types of a union, which are no keys.
        inner = [part for part in first["loc"] if isinstance(part, str) and "[" not in part]
        raise Mistake((*place, *inner), cause) from None


def expand_home(path: str | Path) -> Path:
    """Return the path with a leading ~ expanded. Unlike pathlib, keep the ~ of an unknown user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
