"""Finds the text encoders to which release 0.2.0 gave other features than macso does today.

That release ignored several sentence-transformers settings. If such a setting changes an encoder's
features, it counts in the encoder's digest, and so the runs on that encoder are trained anew. Most
encoders have no such setting, and their stored runs still count.
"""

from pathlib import Path

from macso.data.encoders.text_settings import read_first, read_settings, token_limit
from macso.system.errors import UserError


def newer_settings(folder: Path) -> list[object]:
    """Return the name and value of each setting that 0.2.0 ignored and that changes features."""
    try:
        today = read_settings(folder)
    except UserError:
        return ["refused"]
    used_cls = read_first(folder / "1_Pooling/config.json").get("pooling_mode_cls_token")
    old_length = read_first(folder / "sentence_bert_config.json").get("max_seq_length")
    changes = {
        "pooling": today.pooling != ["cls" if used_cls else "mean"],
        "max_tokens": today.max_tokens != (old_length or token_limit(folder, has_modules=False)),
        "lower_case": today.lower_case
        and not read_first(folder / "tokenizer_config.json").get("do_lower_case"),
        "prompt": today.prompt,
        "dimensions": today.dimensions,
    }
    return [(name, getattr(today, name)) for name, changed in changes.items() if changed]
