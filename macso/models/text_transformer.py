"""A pretrained text model of Hugging Face with a new classifier, for fine-tuning."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from macso.models.lora import add_lora

# One more pass through the transformer costs about as much as this many tokens do.
CPU_PASS_TOKENS, GPU_PASS_TOKENS = 48, 4096
LARGEST_GROUP = 64  # in multiples of those numbers; a larger group would only take more memory


def group_sizes(lengths: np.ndarray, pass_tokens: int) -> list[int]:
    """Cut texts, which are sorted by length, into groups. Return the size of each group.

    A group is padded to its longest text. It is cut in two wherever that saves the most padding,
    if the saving is more than the ``pass_tokens`` that another group costs.
    """
    savings = np.arange(1, len(lengths) + 1) * (lengths[-1] - lengths)
    if savings.max() > pass_tokens:
        cut = int(savings.argmax()) + 1
    elif len(lengths) > 1 and len(lengths) * lengths[-1] > LARGEST_GROUP * pass_tokens:
        cut = len(lengths) // 2
    else:
        return [len(lengths)]
    return group_sizes(lengths[:cut], pass_tokens) + group_sizes(lengths[cut:], pass_tokens)


def _transformer(folder: Path, pretrained: bool) -> Any:
    """Return the transformer that a folder describes. No code from the folder is run."""
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    options: dict[str, Any] = {"trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(folder, local_files_only=True, **options)
    if config.is_encoder_decoder:
        raise ValueError(f"a {config.model_type} model has a decoder, and cannot be fine-tuned")
    config.use_cache = False
    config._attn_implementation = None  # A config could name a kernel to download from the hub.
    options["dtype"] = torch.float32
    if not pretrained:
        return transformers.AutoModel.from_config(config, **options)
    options |= {"local_files_only": True, "use_safetensors": True, "output_loading_info": True}
    trunk, loading = transformers.AutoModel.from_pretrained(folder, config=config, **options)
    if missing := [key for key in loading["missing_keys"] if "pooler" not in key]:
        raise ValueError(f"the weights in {folder} lack {min(missing)}")
    return trunk


class TextTransformer(nn.Module):
    """A transformer, the mean of its last states over a text's tokens, and a linear layer.

    Its input has a row of token ids for each text, which is padded with -1 on the right.

    Args:
        weights: the model.safetensors in the pretrained model's folder.
        backbone: the model's name on the hub.
        lora: the rank of the updates that are trained in place of the transformer's weights.
        dropout: the rate before the linear layer. The transformer keeps its own rates.
        architecture: without ``weights``, the folder whose config.json describes the transformer.
    """

    compiles = False  # The shapes differ from batch to batch.

    def __init__(
        self,
        num_classes: int,
        weights: Path | None,
        backbone: str,
        lora: int | None = None,
        dropout: float = 0,
        architecture: Path | None = None,
    ) -> None:
        super().__init__()
        folder = weights.parent if weights else architecture
        assert folder
        self.trunk = _transformer(folder, pretrained=weights is not None)
        if isinstance(getattr(self.trunk, "pooler", None), nn.Module):
            self.trunk.pooler = None
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(self._checked_width(backbone), num_classes)
        if lora:
            add_lora(self.trunk, lora, backbone)
        self.train()

    @torch.no_grad()
    def _checked_width(self, backbone: str) -> int:
        """Return the number of features. Refuse a model that `forward` would run wrongly."""
        tokens = torch.tensor([[2, 3]])
        mask = torch.ones_like(tokens)
        try:
            states = self.trunk.eval()(input_ids=tokens, attention_mask=mask).last_hidden_state
            features = self._features(self.trunk.get_input_embeddings()(tokens), mask)
            is_usable = torch.allclose(features, states.mean(1), atol=1e-4)
        except Exception:  # transformers has errors of many kinds for such a model
            is_usable = False
        if not is_usable:
            raise ValueError(
                f"{backbone} is a {self.trunk.config.model_type} model, which macso cannot "
                "fine-tune. Choose one like BERT, DistilBERT, RoBERTa or GPT-2."
            )
        return int(features.shape[1])

    def _features(self, vectors: Tensor, mask: Tensor) -> Tensor:
        """Return each text's mean state, given its tokens' vectors and a mask of its tokens."""
        states = self.trunk(inputs_embeds=vectors, attention_mask=mask).last_hidden_state
        weights = mask[..., None].to(states.dtype)
        return (states * weights).sum(1) / weights.sum(1)

    def _features_by_length(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """Return the same features from a few groups of similar length, with little padding."""
        lengths, order = mask.sum(1).cpu().sort(stable=True)
        pass_tokens = CPU_PASS_TOKENS if tokens.device.type == "cpu" else GPU_PASS_TOKENS
        sizes = group_sizes(lengths.numpy(), pass_tokens)
        groups = zip(order.split(sizes), lengths.split(sizes), strict=True)
        places = [(rows, slice(int(of_group[-1]))) for rows, of_group in groups]
        # All tokens are looked up at once, since each look-up has a gradient as large as the table.
        ids = [tokens[place].flatten() for place in places]
        vectors = self.trunk.get_input_embeddings()(torch.cat(ids)).split([len(x) for x in ids])
        features = [
            self._features(of_group.unflatten(0, (size, -1)), mask[place])
            for of_group, size, place in zip(vectors, sizes, places, strict=True)
        ]
        return torch.cat(features)[order.argsort()]

    def forward(self, tokens: Tensor) -> Tensor:
        # GPT-2 gives an empty text no token at all, so such a text is read as the token 0.
        is_first = torch.arange(tokens.shape[1], device=tokens.device) == 0
        mask, tokens = ((tokens >= 0) | is_first).long(), tokens.long().clamp_min(0)
        if torch.compiler.is_exporting():  # A graph cannot hold groups that depend on the data.
            features = self._features(self.trunk.get_input_embeddings()(tokens), mask)
        else:
            features = self._features_by_length(tokens, mask)
        return self.head(self.dropout(features))

    def layer_numbers(self) -> dict[str, int]:
        """Return each parameter's layer: 0 for the embeddings, then the blocks, then the rest."""
        count = self.trunk.config.num_hidden_layers
        lists = (m for m in self.modules() if isinstance(m, nn.ModuleList) and len(m) == count)
        if (blocks := next(lists, None)) is None:
            raise ValueError("layer_decay does not apply, since this model's layers share weights")
        in_block = {p: n for n, block in enumerate(blocks, start=1) for p in block.parameters()}
        numbers, outside = {}, 0
        for name, parameter in self.named_parameters():
            outside = count + 1 if parameter in in_block else outside
            numbers[name] = in_block.get(parameter, outside)
        return numbers
