"""Low-rank adaptation (Hu et al., 2022) of a transformer's attention, through peft."""

from torch import nn


def add_lora(model: nn.Module, rank: int, name: str) -> None:
    """Freeze a model, and give each linear layer of its attention a trainable low-rank update.

    The update is scaled by 2, which is peft's ``lora_alpha`` of twice the rank. ``name`` is the
    model's name in an error message.
    """
    import peft
    from transformers.pytorch_utils import Conv1D  # GPT-2's linear layer, with transposed weights

    layers = {
        f"{outer}.{inner}": layer
        for outer, block in model.named_modules()
        if "Attention" in type(block).__name__
        for inner, layer in block.named_modules()
        if isinstance(layer, nn.Linear | Conv1D)
    }
    if not layers:
        raise ValueError(
            f"lora adapts the linear layers of attention, and {name} has none. Choose a "
            "transformer, or remove `lora`."
        )
    is_transposed = any(isinstance(layer, Conv1D) for layer in layers.values())
    config = peft.LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules=list(layers), fan_in_fan_out=is_transposed
    )
    peft.inject_adapter_in_model(config, model)
