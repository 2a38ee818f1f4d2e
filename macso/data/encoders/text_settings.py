"""Reads how a text model's authors turn a text into features, from its sentence-transformers files.

Both the old layout of those files and that of sentence-transformers 5.4 and later are read. A
setting that macso cannot follow is refused, since ignoring it would give other features.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from macso.system.errors import UserError
from macso.system.files import read_json

DEFAULT_TOKENS = 512  # for a model that has no sentence-transformers files
NO_LIMIT = 10**6  # a tokenizer that has no limit states a length above this
OLD_POOLING_KEYS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# A setting of the transformer must be in UNDERSTOOD, or be empty, or have its value in DEFAULTS.
DEFAULTS = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
}
UNDERSTOOD = ("max_seq_length", "do_lower_case", "unpad_inputs", "query_length", "document_length")


@dataclass(frozen=True)
class TextSettings:
    """The steps between a text and its features, apart from the transformer itself."""

    pooling: list[str]  # the results of several modes are concatenated
    normalise: bool
    max_tokens: int
    lower_case: bool = False
    prompt: str = ""  # is put before each text
    dimensions: int | None = None  # only the first so many features are kept


def read_first(*paths: Path) -> Any:
    """Return the JSON in the first of these files that exists, or {} if there is none."""
    path = next((path for path in paths if path.exists()), None)
    if path and (content := read_json(path)) is None:
        raise UserError(f"its {path.name} is not valid JSON")
    return content if path else {}


def read_settings(folder: Path, prompt: str | None = None) -> TextSettings:
    """Return the settings of the model in ``folder``. ``prompt`` replaces its default prompt."""
    modules = read_first(folder / "modules.json")
    kinds = [re.sub(r"^sentence_transformers\.(.*\.)?", "", module["type"]) for module in modules]
    if kinds not in ([], ["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        raise UserError(f"it has the steps {', '.join(kinds)}, but macso only pools and normalises")
    alternatives = folder.glob("sentence_*_config.json")
    transformer = read_first(folder / "sentence_bert_config.json", *alternatives)
    for name, value in transformer.items():
        if value and name not in UNDERSTOOD and value != DEFAULTS.get(name):
            raise UserError(f"it needs the setting {name}: {value}, which macso cannot follow")
    model = read_first(folder / "config_sentence_transformers.json")
    if prompt is None:
        prompt = (model.get("prompts") or {}).get(model.get("default_prompt_name")) or ""
    pooling = read_first(*sorted(folder.glob("*Pooling/config.json")))
    if modules and not pooling:
        raise UserError("its file 1_Pooling/config.json is missing")
    if prompt and not pooling.get("include_prompt", True):
        raise UserError("it leaves the prompt out of its pooling, which macso cannot do")
    return TextSettings(
        pooling=_pooling_modes(pooling),
        normalise="Normalize" in kinds,
        max_tokens=transformer.get("max_seq_length") or token_limit(folder, bool(modules)),
        lower_case=bool(transformer.get("do_lower_case")),
        prompt=prompt,
        dimensions=model.get("truncate_dim"),
    )


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    """Return the modes that a pooling step's JSON asks for, in the old or the new layout."""
    old = [mode for key, mode in OLD_POOLING_KEYS.items() if config.get(key)]
    given = config.get("pooling_mode", old or "mean")
    modes = [given] if isinstance(given, str) else given
    if other := [mode for mode in modes if mode not in OLD_POOLING_KEYS.values()]:
        raise UserError(f"it pools by '{other[0]}', which macso does not know")
    return modes


def token_limit(folder: Path, has_modules: bool) -> int:
    """Return the most tokens that both the network and its tokenizer accept.

    A model without sentence-transformers modules gets at most DEFAULT_TOKENS.
    """
    network = read_first(folder / "config.json")
    tokenizer = read_first(folder / "tokenizer_config.json")
    stated = [network.get("max_position_embeddings"), network.get("n_positions")]
    limits = [x for x in (*stated, tokenizer.get("model_max_length")) if x and 0 < x < NO_LIMIT]
    return int(min(limits if limits and has_modules else [*limits, DEFAULT_TOKENS]))
