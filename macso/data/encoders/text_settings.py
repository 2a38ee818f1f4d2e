"""Reads how a text model's authors turn a text into features, from its sentence-transformers files.

Both the old layout of those files and that of sentence-transformers 5.4 and later are read. A
setting that macso cannot follow is refused, since ignoring it would give other features.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from macso.system.errors import UserError
from macso.system.files import read_json

USUAL_TOKENS = 512  # for a model that has no sentence-transformers files
NO_LIMIT = 10**6  # a tokenizer without a limit states an absurd one
OLD_POOLING_KEYS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# The values that the transformer's other settings may have.
NEUTRAL = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
}
UNDERSTOOD = ("max_seq_length", "do_lower_case", "unpad_inputs", "query_length", "document_length")


@dataclass(frozen=True)
class TextSettings:
    pooling: list[str]  # several are joined end to end
    normalise: bool
    max_tokens: int
    lower_case: bool = False
    prompt: str = ""  # is put before each text
    dimensions: int | None = None  # only the first so many features are kept


def _read(*paths: Path) -> Any:
    """Return the content of the first of these files that exists."""
    path = next((path for path in paths if path.exists()), None)
    if path and (content := read_json(path)) is None:
        raise UserError(f"its {path.name} is not valid JSON")
    return content if path else {}


def read_settings(folder: Path, prompt: str | None = None) -> TextSettings:
    """``prompt`` takes the place of the model's default prompt."""
    modules = _read(folder / "modules.json")
    kinds = [
        module["type"].rpartition(".")[2]
        if module["type"].startswith("sentence_transformers.")
        else module["type"]
        for module in modules
    ]
    if kinds not in ([], ["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        raise UserError(f"it has the steps {', '.join(kinds)}, but macso only pools and normalises")
    transformer = _read(
        folder / "sentence_bert_config.json", *folder.glob("sentence_*_config.json")
    )
    for name, value in transformer.items():
        if value and name not in UNDERSTOOD and value != NEUTRAL.get(name):
            raise UserError(f"it needs the setting {name}: {value}, which macso cannot follow")
    model = _read(folder / "config_sentence_transformers.json")
    if prompt is None:
        prompt = (model.get("prompts") or {}).get(model.get("default_prompt_name")) or ""
    pooling = _read(*sorted(folder.glob("*Pooling/config.json")))
    if modules and not pooling:
        raise UserError("its file 1_Pooling/config.json is missing")
    if prompt and not pooling.get("include_prompt", True):
        raise UserError("it leaves the prompt out of its pooling, which macso cannot do")
    return TextSettings(
        pooling=_pooling_modes(pooling),
        normalise="Normalize" in kinds,
        max_tokens=transformer.get("max_seq_length") or _token_limit(folder, bool(modules)),
        lower_case=bool(transformer.get("do_lower_case")),
        prompt=prompt,
        dimensions=model.get("truncate_dim"),
    )


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    old = [mode for key, mode in OLD_POOLING_KEYS.items() if config.get(key)]
    given = config.get("pooling_mode", old or "mean")
    modes = [given] if isinstance(given, str) else given
    if other := [mode for mode in modes if mode not in OLD_POOLING_KEYS.values()]:
        raise UserError(f"it pools by '{other[0]}', which macso does not know")
    return modes


def _token_limit(folder: Path, has_own_files: bool) -> int:
    network, tokenizer = _read(folder / "config.json"), _read(folder / "tokenizer_config.json")
    stated = [network.get("max_position_embeddings"), network.get("n_positions")]
    limits = [x for x in (*stated, tokenizer.get("model_max_length")) if x and 0 < x < NO_LIMIT]
    return int(min(limits if limits and has_own_files else [*limits, USUAL_TOKENS]))


def newer_settings(folder: Path) -> list[object]:
    """Return the settings that change the features, and that release 0.2.0 did not read.

    They count in the encoder's identity. For most encoders there are none, so stored runs stand.
    """
    try:
        found = read_settings(folder)
    except UserError:
        return ["refused"]
    pooling = _read(folder / "1_Pooling/config.json")
    length = _read(folder / "sentence_bert_config.json").get("max_seq_length")
    changes = {
        "pooling": found.pooling != ["cls" if pooling.get("pooling_mode_cls_token") else "mean"],
        "max_tokens": found.max_tokens != (length or _token_limit(folder, False)),
        "lower_case": found.lower_case
        and not _read(folder / "tokenizer_config.json").get("do_lower_case"),
        "prompt": found.prompt,
        "dimensions": found.dimensions,
    }
    return [(name, getattr(found, name)) for name, changed in changes.items() if changed]
