"""Uses a Hugging Face transformer as a text encoder, with the features of sentence-transformers."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from macso.data.encoders.encoder import Encoder
from macso.data.encoders.text_settings import TextSettings
from macso.data.prepared import Array, InputKind, Prepared, Rows
from macso.system.errors import UserError, first_sentence, require
from macso.system.files import read_json, write_json

TEXTS_AT_A_TIME, TOKENS_AT_A_TIME = 4096, 2048
PADDING = -1
LOCAL_ONLY = {"trust_remote_code": False, "local_files_only": True}


def pool(states: Tensor, mask: Tensor, mode: str) -> Tensor:
    """Turn each text's token states into one vector. Any padding must come after the tokens."""
    weights = mask[..., None].to(states.dtype)
    if mode == "cls":
        return states[:, 0]
    if mode == "max":
        return states.masked_fill(weights == 0, -1e9).amax(1)
    if mode == "lasttoken":
        weights = weights * (weights.cumsum(1) == weights.sum(1, keepdim=True))
    if mode == "weightedmean":
        weights = weights * weights.cumsum(1)
    total = weights.sum(1).clamp_min(1e-9)
    return (states * weights).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


@contextmanager
def _loading(name: str) -> Iterator[Any]:
    """Yield the library transformers, and turn an error in loading a model into a message."""
    require("text", "transformers")
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        yield transformers
    except Exception as error:  # transformers has errors of many kinds for such a folder
        cause = first_sentence(error)
        raise UserError(f"{name} cannot be loaded, without code of its own: {cause}") from None


class TokenReader(Encoder):
    """The base class of the encoders that take token ids. It runs no code from a model's files."""

    takes = InputKind.TEXTS

    def __init__(self, name: str, folder: Path, settings: TextSettings) -> None:
        super().__init__()
        self.settings = settings
        with _loading(name) as transformers:
            self.config = transformers.AutoConfig.from_pretrained(folder, **LOCAL_ONLY)
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder, **LOCAL_ONLY)

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        """Return each text's token ids, after the prompt, lower-casing and truncation."""
        texts = [self.settings.prompt + text for text in texts]
        if self.settings.lower_case:
            texts = [text.lower() for text in texts]
        found = self.tokenizer(texts, truncation=True, max_length=self.settings.max_tokens)
        return list(found["input_ids"])

    def batches(self, data: Prepared, rows: Rows) -> Iterator[tuple[Array, dict[str, Tensor]]]:
        """Yield batches of texts that have equally many tokens.

        Such a batch needs no padding, which would cost time and change the features slightly.
        """
        texts, truncated = data.texts(), 0
        for places in np.array_split(rows.places, math.ceil(len(rows.places) / TEXTS_AT_A_TIME)):
            tokens = self._tokens([texts[number] for number in rows.inputs[places, 0]])
            lengths = np.array(list(map(len, tokens)))
            truncated += int((lengths == self.settings.max_tokens).sum())
            for length in np.unique(lengths):
                same_length = np.flatnonzero(lengths == length)
                parts = max(1, math.ceil(len(same_length) * length / TOKENS_AT_A_TIME))
                for batch in np.array_split(same_length, min(parts, len(same_length))):
                    # GPT-2 gives an empty text no token at all, so it gets a masked token.
                    ids = torch.tensor([tokens[row] or [0] for row in batch])
                    mask = torch.full_like(ids, int(length > 0))
                    yield places[batch], {"input_ids": ids, "attention_mask": mask}
        if truncated:
            data.notes.append(
                f"Texts of which only the first {self.settings.max_tokens} tokens are read: "
                f"{truncated:,} of {len(rows.places):,}."
            )

    def save_tokenizer(self, folder: Path) -> None:
        """Write a tokenizer.json that truncates, pads and lower-cases as this encoder does."""
        from tokenizers import Tokenizer, normalizers

        if not self.tokenizer.is_fast:
            return
        tokenizer = Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
        max_tokens = self.settings.max_tokens
        tokenizer.enable_truncation(max_tokens, direction=self.tokenizer.truncation_side)
        pad_id = self.tokenizer.pad_token_id or 0  # any token will do, since padding is masked
        tokenizer.enable_padding(pad_id=pad_id, pad_token=tokenizer.id_to_token(pad_id))
        if self.settings.lower_case:
            steps = [normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])]
            tokenizer.normalizer = normalizers.Sequence(steps)
        tokenizer.save(str(folder / "tokenizer.json"))
        config = read_json(folder / "tokenizer_config.json") or {}
        limits = {"model_max_length": max_tokens, "padding_side": "right"}
        write_json(folder / "tokenizer_config.json", config | limits)


class TextTokenizer(TokenReader):
    """Maps texts to the rows that a fine-tuned model takes: token ids, padded with -1."""

    def encode(self, data: Prepared, block: str, device: torch.device) -> Array:  # noqa: ARG002
        rows = data.rows(block)
        found = [
            (places, x["input_ids"], x["attention_mask"]) for places, x in self.batches(data, rows)
        ]
        width = max(ids.shape[1] for _, ids, _ in found)
        tokens = np.full((len(rows.labels), width), PADDING, InputKind.TOKENS.dtype)
        for places, ids, mask in found:
            tokens[places, : ids.shape[1]] = self(ids, mask).numpy()
        return tokens

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return input_ids.masked_fill(attention_mask == 0, PADDING)


class TextEncoder(TokenReader):
    """Maps token ids to pooled features."""

    def __init__(self, name: str, folder: Path, settings: TextSettings) -> None:
        super().__init__(name, folder, settings)
        self.config.use_cache = False
        with _loading(name) as transformers:
            # Only the encoder half of a T5 model makes features.
            is_t5 = self.config.model_type in ("t5", "mt5", "umt5")
            kind = transformers.AutoModelForTextEncoding if is_t5 else transformers.AutoModel
            self.trunk, loading = kind.from_pretrained(
                folder,
                config=self.config,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **LOCAL_ONLY,
            )
        if missing := [key for key in loading["missing_keys"] if "pooler" not in key]:
            raise UserError(f"the weights of {name} lack {missing[0]}")
        self._check_encodes_text(name)

    @torch.no_grad()
    def _check_encodes_text(self, name: str) -> None:
        """Refuse a model that cannot run on tokens alone, such as CLIP."""
        tokens = torch.ones(1, 2, dtype=torch.long)
        try:
            self.eval()(tokens, tokens)
        except Exception as error:
            raise UserError(
                f"{name} is a {self.trunk.config.model_type} model, which does not turn a text "
                f"alone into features ({first_sentence(error)}). Choose a text encoder, such as "
                "hf/sentence-transformers/all-MiniLM-L6-v2."
            ) from None

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = self.trunk(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        parts = [pool(states, attention_mask, mode) for mode in self.settings.pooling]
        pooled = torch.cat(parts, 1)
        if self.settings.normalise:
            pooled = torch.nn.functional.normalize(pooled, dim=1)
        return pooled[:, : self.settings.dimensions]
