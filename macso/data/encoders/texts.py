"""A Hugging Face transformer as an encoder, pooled as sentence-transformers would."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from macso.data.encoders.base import Encoder
from macso.data.prepared import TEXTS, Array, Prepared, Rows
from macso.errors import UserError, require
from macso.files import read_json

MOST_TOKENS = 512
KNOWN_STEPS = ("mode_mean_tokens", "mode_cls_token", "Transformer", "Pooling", "Normalize")
TEXTS_AT_A_TIME, TOKENS_AT_A_TIME = 4096, 2048


class TextEncoder(Encoder):
    takes = TEXTS

    def __init__(self, name: str, folder: Path) -> None:
        require("text", "transformers")
        import transformers

        super().__init__()
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        safely: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
            self.trunk, loading = transformers.AutoModel.from_pretrained(
                folder,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **safely,
            )
        except (ValueError, OSError) as error:
            cause = str(error).strip().splitlines()[0]
            raise UserError(f"{name} cannot be loaded, without code of its own: {cause}") from None
        if missing := [key for key in loading["missing_keys"] if "pooler" not in key]:
            raise UserError(f"the weights of {name} lack {missing[0]}")
        pooling = read_json(folder / "1_Pooling/config.json") or {}
        steps = [module["type"] for module in read_json(folder / "modules.json") or ()]
        modes = [key for key, used in pooling.items() if key.startswith("pooling_mode_") and used]
        others = [step for step in [*modes, *steps] if not step.endswith(KNOWN_STEPS)]
        if others or len(modes) > 1:
            raise UserError(
                f"{name} needs {(others or modes)[-1]}. macso pools by the mean or the first token "
                "alone, so choose another encoder."
            )
        self.first_token = bool(pooling.get("pooling_mode_cls_token"))
        self.normalised = any(step.endswith("Normalize") for step in steps)
        usual = min(self.tokenizer.model_max_length, MOST_TOKENS)
        self.length = (read_json(folder / "sentence_bert_config.json") or {}).get(
            "max_seq_length", usual
        )

    def batches(self, data: Prepared, rows: Rows) -> Iterator[tuple[Array, dict[str, Tensor]]]:
        """Of texts of one length, so that no padding costs time or changes a digit."""
        every, cut = data.texts(), 0
        for places in np.array_split(rows.places, math.ceil(len(rows.places) / TEXTS_AT_A_TIME)):
            texts = [every[number] for number in rows.inputs[places, 0]]
            tokens = self.tokenizer(texts, truncation=True, max_length=self.length)["input_ids"]
            lengths = np.array(list(map(len, tokens)))
            cut += int((lengths == self.length).sum())
            for length in np.unique(lengths):
                alike = np.flatnonzero(lengths == length)
                parts = min(math.ceil(len(alike) * length / TOKENS_AT_A_TIME), len(alike))
                for some in np.array_split(alike, parts):
                    ids = torch.tensor([tokens[row] for row in some])
                    yield places[some], {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if cut:
            data.notes.append(
                f"Texts of which only the first {self.length} tokens are read: "
                f"{cut:,} of {len(rows.places):,}."
            )

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = self.trunk(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        weights = attention_mask[..., None]
        pooled = states[:, 0] if self.first_token else (states * weights).sum(1) / weights.sum(1)
        return torch.nn.functional.normalize(pooled, dim=1) if self.normalised else pooled
