"""The default recipe of a pretrained network, which needs far smaller steps than a new network.

docs/fine-tuning.md lists the values.
"""

from typing import Any

LR = {"hf": 5e-5, "timm": 1e-4}
FEW_WEIGHTS_LR = 1e-3  # for LoRA, and for a classifier that is trained alone
EPOCHS = {"hf": 5, "timm": 10}
BATCH_SIZE, WEIGHT_DECAY, CLIP, WARMUP_SHARE, TEXT_DROPOUT = 32, 0.01, 1.0, 0.1, 0.1
# The settings of a catalogue entry that suit only the network that it trains from scratch.
FOR_SCRATCH = (
    *("epochs", "batch_size", "optimizer", "lr", "momentum", "nesterov", "weight_decay"),
    *("schedule", "milestones", "decay", "warmup", "clip", "mean", "std"),
)


def _is_on(value: object) -> bool:
    """Return whether a network's unchecked setting is on. A list must be on in every value."""
    values = value if isinstance(value, list) else [value]
    return all(x and str(x).lower() not in ("false", "no", "off", "0") for x in values)


def hub_of(entry: dict[str, Any]) -> str | None:
    """Return "hf" or "timm" if an entry's model is a pretrained network from there, else None."""
    model = entry.get("model")
    model = model if isinstance(model, dict) else {"name": model}
    name = str(model.get("name"))
    if name.startswith("hf/"):
        return "hf"
    return "timm" if name.startswith("timm/") and _is_on(model.get("pretrained")) else None


def with_pretrained_recipe(given: dict[str, Any], hub: str) -> dict[str, Any]:
    """Return an entry's settings with the defaults added, except where they would not apply.

    For example, the default learning rate is AdamW's. An entry that asks for SGD does not get it.
    """
    defaults: dict[str, Any] = {"epochs": EPOCHS[hub], "batch_size": BATCH_SIZE, "clip": CLIP}
    model = given["model"] if isinstance(given["model"], dict) else {}
    is_for_sgd = given.keys() & {"momentum", "nesterov"}
    if given.get("optimizer", "sgd" if is_for_sgd else "adamw") != "sgd":
        trains_few = _is_on(model.get("lora")) or _is_on(model.get("freeze"))
        defaults |= {"optimizer": "adamw", "lr": FEW_WEIGHTS_LR if trains_few else LR[hub]}
    if given.get("optimizer", defaults.get("optimizer")) == "adamw":
        defaults["weight_decay"] = WEIGHT_DECAY
    if not given.keys() & {"milestones", "decay"}:
        defaults["schedule"] = "cosine"
    if given.get("milestones"):  # they may lie beyond the few epochs of fine-tuning
        del defaults["epochs"]
    if isinstance(epochs := given.get("epochs", EPOCHS[hub]), int | float):
        defaults["warmup"] = round(WARMUP_SHARE * epochs, 6)
    if hub == "hf":
        defaults["dropout"] = TEXT_DROPOUT
    return defaults | given
