"""The types that settings share, and checking that names the place of a mistake."""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from macso.system.errors import UserError, unknown


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Number = Annotated[float, BeforeValidator(_not_a_flag)]
Whole = Annotated[int, BeforeValidator(_not_a_flag), Field(ge=0, le=10**9)]
Count = Annotated[Whole, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
Item = TypeVar("Item")
Several = Annotated[tuple[Item, ...], BeforeValidator(_listed)]  # one alone needs no brackets


class Mistake(UserError):
    """A mistake at a place in the merged config. `Config.blame` adds the file."""

    def __init__(self, place: tuple[str, ...], cause: str) -> None:
        super().__init__(": ".join(filter(None, [".".join(place), cause])))
        self.place = place


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            raise ValueError(f"expected settings as `key: value`, not {values!r}")
        for key in values:
            if key not in cls.model_fields and cls.model_config.get("extra") != "allow":
                raise ValueError(unknown("setting", key, cls.model_fields))
        # `ood: null` says that there are none, as `ood: {}` does.
        empty = {name for name, field in cls.model_fields.items() if field.default in ((), {})}
        return {key: x for key, x in values.items() if x is not None or key not in empty}


Checked = TypeVar("Checked", bound=Settings)


def check(kind: type[Checked], values: object, *place: str) -> Checked:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if first["type"] == "dict_type":
            cause = "expected a name, or settings as `key: value`"
        if first["type"] not in ("value_error", "missing"):
            cause += f", not {first['input']!r}"
        inner = [part for part in first["loc"] if isinstance(part, str) and "[" not in part]
        raise Mistake((*place, *inner), cause) from None


def at_home(path: str | Path) -> Path:
    """With a leading ~ expanded. Unlike pathlib, this leaves that of an unknown user as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
