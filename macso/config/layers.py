"""Reads config files and command-line options into layers of plain, unchecked values.

The first layer is always the catalogue, macso's own config.yaml. `macso.config.merge` then merges
the layers, so that a later layer overrides an earlier layer.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from macso.system.errors import UserError

MAX_BYTES, MAX_VALUES = 1_000_000, 200_000
TARGET = "MACSO_TARGET"  # the environment variable in which `macso run` passes its study or file
_PACKAGE = Path(__file__).parents[1]
# The Snakefile and config.yaml lie in the wheel's `bundle`, or at the top of a checkout.
HOME = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Layer:
    """The values of one config file, or of the command line."""

    label: str  # names the layer in error messages
    folder: str  # the layer's data sources and Python modules are relative to this folder
    values: dict[str, Any]


class _Loader(yaml.SafeLoader):
    """A YAML loader in which keys and dates stay text, `1e-4` is a number, and `010` is ten."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("-+.0123456789"))
for _tag in ("timestamp", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _integer(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    """Read `010` as ten and `4:00` as text. YAML 1.1 would read them as 8 and 240."""
    if ":" in node.value:
        return str(node.value)
    decimal = re.fullmatch(r"[-+]?[\d_]+", node.value)
    return int(node.value.replace("_", "")) if decimal else loader.construct_yaml_int(node)


def _float(loader: _Loader, node: yaml.ScalarNode) -> float | str:
    """Read `4:00.5` as text. YAML 1.1 would read it as a number in base 60."""
    return str(node.value) if ":" in node.value else loader.construct_yaml_float(node)


_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"0\d+$"), ["0"])
_Loader.add_constructor("tag:yaml.org,2002:int", _integer)
_Loader.add_constructor("tag:yaml.org,2002:float", _float)


def _check_tree(root: yaml.Node) -> None:
    """Refuse a document that has a key twice, or whose aliases expand to too many values."""
    waiting, count = [root], 0
    while waiting:
        node, count = waiting.pop(), count + 1
        if count + len(waiting) > MAX_VALUES:
            raise UserError(f"the YAML expands to more than {MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            lines: dict[str, int] = {}
            for key, value in node.value:
                line = key.start_mark.line + 1
                if not isinstance(key, yaml.ScalarNode):
                    raise UserError(f"line {line}: a key must be plain text")
                if key.value in lines:
                    first = lines[key.value]
                    raise UserError(f"line {line}: duplicate key '{key.value}' (see line {first})")
                lines[key.value] = line
                waiting.append(value)


def parse(text: bytes | str, label: str) -> Any:
    """Return the values of a YAML text. An error's message begins with ``label``."""
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check_tree(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise UserError(f"{label}: line {line}: not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise UserError(f"{label}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{label}: {error}") from None


def from_file(path: Path) -> Layer:
    """Return the layer that a YAML or JSON file holds."""
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path}: a config file may have at most {MAX_BYTES:,} bytes")
    values = parse(path.read_bytes(), str(path))
    if not values or not isinstance(values, dict):
        raise UserError(f"{path}: expected settings such as `study: demo`, but found none")
    return Layer(str(path), str(path.absolute().parent), _with_study(values))


def _with_study(values: dict[str, Any]) -> dict[str, Any]:
    """Return the values with a default for `study`, so that a file with one study runs it."""
    studies = values.get("studies")
    if not isinstance(studies, dict) or not studies or "paper" in studies:
        return values
    # With several studies the default is None, which is refused later. Otherwise the catalogue's
    # default would start the paper's thousands of trainings unasked.
    return {"study": next(iter(studies)) if len(studies) == 1 else None} | values


def from_options(values: dict[str, Any]) -> Layer:
    """Return the layer of the options `--config KEY=VALUE`.

    Snakemake passes nested values as text, so they are parsed here.
    """

    def typed(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): typed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [typed(item) for item in value]
        is_word = isinstance(value, str) and re.fullmatch(r"[-+.\w]+", value)
        return parse(value, "--config") if is_word else value

    nested = {key: typed(value) for key, value in values.items() if isinstance(value, dict)}
    return Layer("--config", str(Path.cwd()), values | nested)


def of_module(values: dict[str, Any]) -> list[Layer]:
    """Return the catalogue, and the config of a workflow that uses macso as a Snakemake module."""
    own = replace(from_options(_with_study(values)), label="the module's config")
    return [from_file(HOME / "config.yaml"), own]


def names_a_file(target: str) -> bool:
    """Return whether a command's argument names a config file, and not a study."""
    return target.lower().endswith((".yaml", ".yml", ".json"))


def stack(target: str | None, files: list[Path], options: dict[str, Any]) -> list[Layer]:
    """Return a command's layers: the catalogue, the target, further files, and the options.

    The ``target`` is the name of a study or of a config file.
    """
    layers = [from_file(HOME / "config.yaml")]
    if target and names_a_file(target):
        layers.append(named := from_file(Path(target)))
        if not named.values.get("studies"):  # it must not run the catalogue's default study
            named.values.setdefault("study", None)
    elif target:
        options = {"study": target} | options
    return [*layers, *map(from_file, files), from_options(options)]
