"""The registry of built-in losses, penalties, algorithms, averages, predictors and networks.

A config names each of these *parts*, as in ``loss: {name: focal, gamma: [1, 2]}``. `grid` checks
such settings, and turns them into one `Part` for each combination of the listed values.

To register a part, add a line to `BUILT_IN`. Its settings are read from its signature.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import ConfigDict, create_model, model_validator

from macso.config.recipes import combinations
from macso.config.settings import Count, Mistake, NonNegative, Settings, Share, check
from macso.config.signatures import settings_in_signature
from macso.runs.spec import Part
from macso.system.errors import unknown
from macso.system.phrases import a_or_an
from macso.system.user_code import is_user_code

TIMM, HUGGING_FACE = "macso.models.named:named", "macso.models.text_transformer:TextTransformer"
ROLES = ("loss", "penalty", "algorithm", "average", "predictor")  # the parts that a method may have
Entry = tuple[str, type[Settings]]  # a part's builder as `module:Name`, and its settings' class


class MixesRows(Settings):
    """Marks an algorithm that mixes two samples into each row of a batch."""


class FollowsSamples(Settings):
    """Marks a loss that needs each sample's earlier predictions, and so refuses mixed rows."""

    def follows_samples(self) -> bool:
        return True


class MACSO(FollowsSamples):
    """The rules of MACSO that depend on its `targets`."""

    targets: str

    def follows_samples(self) -> bool:
        return self.targets == "gradual"

    @model_validator(mode="after")
    def _refuse_unused_settings(self) -> Self:
        """Make the constructor's check early, so that a study stops before it trains anything."""
        changed = self.model_dump(exclude_defaults=True)
        needs = {"smoothing": "smoothed", "alpha_max": "gradual", "previous": "gradual"}
        for name, targets in needs.items():
            if name in changed and self.targets != targets:
                raise ValueError(f"{name} has no effect without `targets: {targets}`")
        return self


class XRay(Settings):
    """The settings of `xray-resnet50`. Its builder takes a weights file, not `pretrained`."""

    backbone: str = "resnet50.tv_in1k"
    pretrained: bool = True
    freeze: bool = True


class Own(Settings):
    """The settings of a user's own part, which are passed on unchecked."""

    model_config = ConfigDict(extra="allow")


class OwnPenalty(Own):
    beta: NonNegative = 1.0


class Timm(Own):
    """The settings of a network from timm. Any further settings go to `timm.create_model`."""

    backbone: str
    pretrained: bool = False
    freeze: bool = False
    zero_head: bool = False
    lora: Count | None = None

    @model_validator(mode="after")
    def _check_lora(self) -> Self:
        if self.lora and not self.pretrained:
            raise ValueError("lora adapts pretrained weights, so it needs `pretrained: true`")
        if self.lora and self.freeze:
            raise ValueError("`freeze` trains the classifier alone, so it cannot go with `lora`")
        return self


class HuggingFace(Settings):
    """The settings of a text model from Hugging Face, which is always pretrained."""

    backbone: str
    lora: Count | None = None


def _part(target: str, base: type[Settings] = Settings, **types: Any) -> Entry:
    """Return the registry's entry for a builder, with the settings that its signature has.

    ``types`` narrows the settings that the signature annotates as a plain float or int.
    """
    return target, create_model(target, __base__=base, **settings_in_signature(target, types))


def _penalty(target: str, base: type[Settings] = Settings, *, beta: float) -> Entry:
    """Return the registry's entry for a penalty, whose weight defaults to ``beta``."""
    return _part(target, create_model("Penalty", __base__=base, beta=(NonNegative, beta)))


_RESNETS = ("resnet8", "resnet20", "resnet32", "resnet56", "resnet56-basic", "resnet50-tiny")
BUILT_IN: dict[str, dict[str, Entry]] = {
    "loss": {
        "nll": _part("macso.losses.nll:NLLLoss"),
        "label-smoothing": _part("macso.losses.label_smoothing:LabelSmoothingLoss"),
        "focal": _part("macso.losses.focal:FocalLoss"),
        "flsd": _part("macso.losses.flsd:FLSDLoss"),
        "brier": _part("macso.losses.brier:BrierLoss"),
        "soft": _part("macso.losses.soft:SoftTargetLoss", FollowsSamples),
        "dual-focal": _part("macso.losses.dual_focal:DualFocalLoss"),
        "adafocal": _part("macso.losses.adafocal:AdaFocalLoss"),
        "bsce-gra": _part("macso.losses.bsce_gra:BSCEGRALoss"),
        "logit-norm": _part("macso.losses.logit_norm:LogitNormLoss"),
    },
    "penalty": {
        "macso": _penalty("macso.losses.macso:MACSOLoss", MACSO, beta=1.0),
        "mdca": _penalty("macso.losses.mdca:MDCALoss", beta=1.0),
        "mbls": _penalty("macso.losses.mbls:MbLSLoss", beta=0.1),
        "mmce": _penalty("macso.losses.mmce:MMCELoss", beta=2.0),
        "dca": _penalty("macso.losses.dca:DCALoss", beta=10.0),
        "acls": _penalty("macso.losses.acls:ACLSLoss", beta=0.1),
        "crl": _penalty("macso.losses.crl:CRLLoss", FollowsSamples, beta=1.0),
        "confidence": _penalty("macso.losses.confidence_penalty:ConfidencePenaltyLoss", beta=0.1),
        "cals": _penalty("macso.losses.cals:CALSLoss", beta=1.0),
    },
    "algorithm": {
        "mixup": _part("macso.training.algorithms.mixup:Mixup", MixesRows),
        "regmixup": _part("macso.training.algorithms.regmixup:RegMixup", MixesRows),
        "cutmix": _part("macso.training.algorithms.cutmix:CutMix", MixesRows),
        "sam": _part("macso.training.algorithms.sam:SAM"),
    },
    "average": {
        "ema": _part("macso.training.average:EMA", horizon=Share),
        "swa": _part("macso.training.average:SWA", start=Share, rate=Share),
    },
    "predictor": {
        "tta": _part("macso.training.predictors.tta:TTA"),
        "mc-dropout": _part("macso.training.predictors.mc_dropout:MCDropout"),
        "laplace": _part("macso.training.predictors.laplace:Laplace"),
    },
    "model": {
        "linear": ("macso.models.linear:linear", Settings),
        "mlp": _part("macso.models.mlp:mlp"),
        "table-mlp": _part("macso.models.table_mlp:table_mlp"),
        "cnn": _part("macso.models.cnn:cnn"),
        **{name: (f"macso.models.resnet:{name.replace('-', '_')}", Settings) for name in _RESNETS},
        "whitened": _part("macso.models.whitened:Whitened", stride=Literal[1, 2]),
        "text-cnn": _part("macso.models.text_cnn:TextCNN"),
        "xray-resnet50": ("macso.models.xray:xray_resnet50", XRay),
    },
}


@dataclass(frozen=True)
class GridPoint:
    """One combination of a part's settings."""

    part: Part
    label: str  # the part's name, and the settings that differ from the defaults
    searched: dict[str, Any]  # the settings whose lists have several values
    edges: list[str]  # the searched settings that have the smallest or largest value of their list
    beta: float | None  # a penalty's weight, which its builder does not take
    pretrained: str | None  # the backbone whose weights a network starts from
    texts: list[str]  # the strings in a user's unchecked settings, which may name files


def kind_of(role: str, given: dict[str, Any], *place: str) -> Entry:
    """Return the builder of the part that ``given`` names, and the class of its settings."""
    name = str(given.get("name"))
    if name in BUILT_IN[role]:
        return BUILT_IN[role][name]
    if role == "model" and name.startswith("timm/"):
        return TIMM, Timm
    if role == "model" and name.startswith("hf/"):
        return HUGGING_FACE, HuggingFace
    if is_user_code(name) and role != "average":
        return name, OwnPenalty if role == "penalty" else Own
    if "name" not in given:
        raise Mistake(place, "needs a `name`")
    if other_roles := [other for other in BUILT_IN if name in BUILT_IN[other]]:
        raise Mistake(place, f"'{name}' is {a_or_an(other_roles[0])}, not {a_or_an(role)}")
    timm_hint = ", and timm's as timm/NAME" if role == "model" else ""
    hint = "" if role == "average" else f" Name your own as module:Name{timm_hint}."
    raise Mistake(place, unknown(role, name, BUILT_IN[role]) + hint)


def grid(role: str, given: dict[str, Any], *place: str) -> list[GridPoint]:
    """Return a checked part for every combination of the ``given`` settings that are lists."""
    target, kind = kind_of(role, given, *place)
    values = {key: value for key, value in given.items() if key != "name"}
    if kind in (Timm, HuggingFace):
        values["backbone"] = given["name"].partition("/")[2]
    lists = {key: value for key, value in values.items() if isinstance(value, list)}
    name = target.rpartition(":")[2] if ":" in given["name"] else given["name"].split("/")[0]
    found = []
    for point in combinations(values, lists, *place):
        checked = check(kind, point.changes, *place)
        settings = checked.model_dump()
        beta = settings.pop("beta") if role == "penalty" else None
        is_pretrained = kind in (Timm, XRay) and settings.pop("pretrained")
        pretrained = settings["backbone"] if is_pretrained else None
        if kind is HuggingFace:
            pretrained = given["name"]
        if kind is Timm and not settings["lora"]:
            del settings["lora"]  # so that runs without it are recorded as they always were
        part, label = Part(target, settings), name + _label_suffix(checked)
        texts = list(_strings_in(checked.model_extra))
        found.append(GridPoint(part, label, point.searched, point.edges, beta, pretrained, texts))
    return found


def _label_suffix(settings: Settings) -> str:
    """Return the settings that differ from the defaults, as in ``-gamma2``, for a folder's name."""
    shown = [
        f"-{key}{value:g}" if isinstance(value, int | float) else f"-{value}"
        for key, value in settings.model_dump(exclude_defaults=True).items()
    ]
    return "".join(sorted(shown))


def _strings_in(value: object) -> Iterator[str]:
    """Yield every string in a value, which may hold nested lists and mappings."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
