"""Converts the `model.json` of an exported model from format 1 to format 2, in memory."""

from pathlib import Path
from typing import Any

from macso.data.encoders.text_settings import TextSettings
from macso.data.tables.schema import Column, Schema
from macso.data.tables.spelling import loose_key
from macso.system.errors import UserError
from macso.system.files import file_digest, have_sizes, read_json

CARD_OPENING = b"# A classifier for "


def from_format_1(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the fields of a format 2 manifest, under which the model predicts as it did before.

    Format 1 records only the sizes of the files. A file whose size has changed gets a checksum that
    cannot match, so that loading refuses it.
    """
    inputs, encoder = dict(content["inputs"]), content["encoder"] or ""
    if inputs["table"]:
        inputs["table"] = _schema(inputs["table"])
    files = {
        name: file_digest(folder / name) if have_sizes(folder, {name: size}) else "of another size"
        for name, size in content["files"].items()
    }
    if (card := folder / "README.md").is_file() and card.read_bytes().startswith(CARD_OPENING):
        files[card.name] = file_digest(card)
    return content | {
        "class_names": content["classes"],
        "inputs": inputs,
        "text": _text_settings(folder / "encoder") if encoder.startswith("hf/") else None,
        "onnx": None,
        "files": files,
    }


def _schema(table: dict[str, Any]) -> Schema:
    """Return the schema of a format 1 table.

    The columns were the keys of a mapping, which a JSON tool may have reordered. They are sorted
    again as they were for training.
    """
    columns = []
    for name in sorted(table["columns"], key=loose_key):
        if (categories := table["columns"][name]) is None:
            columns.append(Column(name, "number", unit=None))
        else:
            columns.append(Column(name, "category", categories))
    has_commas = table.get("decimal_comma", False)
    return Schema(table["label"], columns, table["text"], decimal_comma=has_commas)


def _text_settings(folder: Path) -> TextSettings:
    """Return the settings with which release 0.2.0 encoded texts.

    That release read only these three settings, and the network was trained on what they gave.
    """
    if not folder.is_dir():
        raise UserError(f"{folder} is missing; copy the model's folder again")
    pooling = read_json(folder / "1_Pooling/config.json") or {}
    modules = read_json(folder / "modules.json") or ()
    tokenizer = read_json(folder / "tokenizer_config.json") or {}
    transformer = read_json(folder / "sentence_bert_config.json") or {}
    default_length = min(tokenizer.get("model_max_length", 512), 512)
    return TextSettings(
        pooling=["cls" if pooling.get("pooling_mode_cls_token") else "mean"],
        normalise=any(module["type"].endswith("Normalize") for module in modules),
        max_tokens=transformer.get("max_seq_length", default_length),
    )
