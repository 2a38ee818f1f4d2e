"""Reads the settings of a built-in loss, algorithm or network from its signature.

A part declares its settings once, as parameters with defaults: ``gamma: NonNegative = 1.0``.
Importing the part would import torch, which takes seconds, so its source is parsed instead. A test
checks that the result agrees with the imported signature.
"""

import ast
from pathlib import Path
from typing import Any, Literal

from macso.config.settings import Count, NonNegative, Positive, Share

# The annotations that a setting may have, besides `Literal[...]`. In `macso.losses.base`, the first
# three are other names for float. An int must be at least 1.
TYPES = {"NonNegative": NonNegative, "Positive": Positive, "Share": Share, "int": Count}


def settings_in_signature(target: str, types: dict[str, Any]) -> dict[str, Any]:
    """Return the type and the default of each setting of a ``module:Name`` of macso.

    The settings are the parameters that have a default and are not keyword-only. A class without
    an ``__init__`` of its own has no settings. ``types`` overrides the annotations it names.
    """
    module, _, name = target.partition(":")
    file = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    builder = _definition(name, ast.parse(file.read_bytes()))
    if isinstance(builder, ast.ClassDef):
        builder = _definition("__init__", builder)
    if builder is None:
        return {}
    defaults = [ast.literal_eval(default) for default in builder.args.defaults]
    parameters = builder.args.args[len(builder.args.args) - len(defaults) :]
    return {
        parameter.arg: (types.get(parameter.arg) or _type(parameter.annotation), default)
        for parameter, default in zip(parameters, defaults, strict=True)
    }


def _definition(name: str, scope: ast.Module | ast.ClassDef) -> Any:
    """Return the class or function of this name in a module or a class, or None."""
    return next((node for node in scope.body if getattr(node, "name", None) == name), None)


def _type(annotation: ast.expr) -> Any:
    """Return the type that pydantic checks a setting with, given the setting's annotation."""
    if isinstance(annotation, ast.Subscript):
        return Literal[ast.literal_eval(annotation.slice)]
    return TYPES[ast.unparse(annotation)]
