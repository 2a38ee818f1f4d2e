"""Small encoders with random weights, in the layouts of the real ones."""

import json

import numpy as np
import pandas as pd
import safetensors.torch
import torch

WORDS = [f"w{number}" for number in range(20)]
PICTURES = "test_resnet.r160_in1k"


def reviews(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    good = rng.random(rows) < 0.5
    texts = [" ".join(rng.choice(WORDS[6 * g : 14 + 6 * g], rng.integers(3, 12))) for g in good]
    return pd.DataFrame({"body": texts, "stars": np.where(good, "good", "bad")})


def text_encoder(folder, seed=0, lower_case=True):
    import transformers

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    vocabulary = {token: n for n, token in enumerate(tokens)}
    transformers.BertTokenizer(vocabulary, do_lower_case=lower_case).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    torch.manual_seed(seed)
    config = transformers.BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 12}))
    return {"encoder": "hf/small/bert", "encoder_source": folder.name}


def image_encoder(folder):
    import timm

    torch.manual_seed(0)
    folder.mkdir()
    network = timm.create_model(PICTURES)
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    return {"encoder": f"timm/{PICTURES}", "encoder_source": folder.name}


def text_model(folder, family="bert", seed=0):
    """Save a text model of a family with two layers, and return the settings that fine-tune it."""
    import transformers

    text_encoder(folder)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
    sizes |= {"distilbert": {"hidden_dim": 16}, "gpt2": {}}.get(family, {"intermediate_size": 16})
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(family, vocab_size=5 + len(WORDS), **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return {"model": {"name": f"hf/small/{family}"}, "model_source": folder.name}
