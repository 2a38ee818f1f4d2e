"""Config files as plain values, before they are merged."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from macso.system.errors import UserError

MAX_BYTES, MAX_VALUES = 1_000_000, 200_000
TARGET = "MACSO_TARGET"  # the variable by which `macso run` names a study or a file
_PACKAGE = Path(__file__).parents[1]
# The Snakefile and config.yaml lie in the wheel's `bundle`, or at the top of a checkout.
HOME = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Layer:
    label: str  # for error messages
    folder: str  # sources and modules are looked for here
    values: dict[str, Any]


class _Loader(yaml.SafeLoader):
    """Keys and dates stay text, `1e-4` is a number, and `010` is ten."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("-+.0123456789"))
for _tag in ("timestamp", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _integer(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    """YAML 1.1 would read `010` as octal, and `4:00` as 240."""
    if ":" in node.value:
        return str(node.value)
    decimal = re.fullmatch(r"[-+]?[\d_]+", node.value)
    return int(node.value.replace("_", "")) if decimal else loader.construct_yaml_int(node)


def _float(loader: _Loader, node: yaml.ScalarNode) -> float | str:
    return str(node.value) if ":" in node.value else loader.construct_yaml_float(node)


_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"0\d+$"), ["0"])
_Loader.add_constructor("tag:yaml.org,2002:int", _integer)
_Loader.add_constructor("tag:yaml.org,2002:float", _float)


def _inspect(root: yaml.Node) -> None:
    """Refuse a key given twice, and aliases that expand without bound."""
    waiting, count = [root], 0
    while waiting:
        node, count = waiting.pop(), count + 1
        if count + len(waiting) > MAX_VALUES:
            raise UserError(f"it expands to more than {MAX_VALUES:,} values")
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
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _inspect(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise UserError(f"{label}: line {line}: not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise UserError(f"{label}: not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{label}: {error}") from None


def from_file(path: Path) -> Layer:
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
    """A config with one study of its own runs that one."""
    studies = values.get("studies")
    if not isinstance(studies, dict) or not studies or "paper" in studies:
        return values
    # None is an error later: better than to start the paper's thousands of trainings unasked.
    return {"study": next(iter(studies)) if len(studies) == 1 else None} | values


def from_options(values: dict[str, Any]) -> Layer:
    """Values given as `--config KEY=VALUE`, where nested ones arrive as text."""

    def typed(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): typed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [typed(item) for item in value]
        plain = isinstance(value, str) and re.fullmatch(r"[-+.\w]+", value)
        return parse(value, "--config") if plain else value

    nested = {key: typed(value) for key, value in values.items() if isinstance(value, dict)}
    return Layer("--config", str(Path.cwd()), values | nested)


def of_module(values: dict[str, Any]) -> list[Layer]:
    """The catalogue, then the config that another workflow gives to this one."""
    own = replace(from_options(_with_study(values)), label="the module's config")
    return [from_file(HOME / "config.yaml"), own]


def names_a_file(target: str) -> bool:
    return target.lower().endswith((".yaml", ".yml", ".json"))


def stack(target: str | None, files: list[Path], options: dict[str, Any]) -> list[Layer]:
    """The catalogue, then a study's name or file, then further files, then single settings."""
    layers = [from_file(HOME / "config.yaml")]
    if target and names_a_file(target):
        layers.append(named := from_file(Path(target)))
        if not named.values.get("studies"):
            named.values.setdefault("study", None)
    elif target:
        options = {"study": target} | options
    return [*layers, *map(from_file, files), from_options(options)]
