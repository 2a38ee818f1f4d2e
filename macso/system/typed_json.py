"""Saves typed objects as JSON files and loads them again, so that jobs can pass them on."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from macso.system.files import write_bytes

Kind = TypeVar("Kind")


def save(path: Path, value: object, indent: int | None = None) -> None:
    write_bytes(path, to_json(value, indent=indent))


def load(path: Path, kind: type[Kind]) -> Kind:
    return TypeAdapter(kind).validate_python(from_json(path.read_bytes()))
