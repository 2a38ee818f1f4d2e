"""The settings of the built-in losses, algorithms and networks, and grids over any part's settings.

A contract test holds these to the constructors, which cannot be imported without torch.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, Self

from pydantic import ConfigDict, model_validator

from macso.config.settings import (
    Count,
    Mistake,
    NonNegative,
    Positive,
    Settings,
    Share,
    check,
)
from macso.runs.spec import Part
from macso.system.errors import unknown
from macso.system.phrases import a_or_an
from macso.system.user_code import is_own

MAX_GRID = 10_000
TIMM = "macso.models.named:named"
ROLES = ("loss", "penalty", "algorithm", "average")  # the parts of a method


class Focal(Settings):
    gamma: NonNegative = 1.0


class DualFocal(Settings):
    gamma: NonNegative = 5.0


class Smoothing(Settings):
    alpha: Share = 0.05


class AdaFocal(Settings):
    bins: Count = 15


class BSCEGRA(Settings):
    gamma: NonNegative = 2.0
    norm: Positive = 2.0


class LogitNorm(Settings):
    tau: Positive = 0.04


class Gradual(Settings):
    alpha_max: Share = 0.8
    previous: Literal["table", "model"] = "table"


class Soft(Gradual):
    gamma: NonNegative = 0.0


class Penalty(Settings):
    beta: NonNegative = 1.0


class MACSO(Penalty, Gradual):
    targets: Literal["gradual", "smoothed", "hard"] = "gradual"
    smoothing: Share = 0.1
    distance: Literal["correlation", "mean", "kl", "sample-correlation"] = "correlation"

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        needs = {"smoothing": "smoothed", "alpha_max": "gradual", "previous": "gradual"}
        for name, targets in needs.items():
            if self.targets != targets and getattr(self, name) != MACSO.model_fields[name].default:
                raise ValueError(f"{name} has no effect without `targets: {targets}`")
        return self


class Margin(Settings):
    beta: NonNegative = 0.1
    margin: NonNegative = 10.0


class MMCE(Settings):
    beta: NonNegative = 2.0
    form: Literal["published", "formula"] = "published"


class DCA(Settings):
    beta: NonNegative = 10.0


class ConfidencePenalty(Settings):
    beta: NonNegative = 0.1


class CALS(Penalty):
    margin: Positive = 10.0


class Mixup(Settings):
    alpha: NonNegative = 0.2


class RegMixup(Settings):
    alpha: NonNegative = 20.0


class CutMix(Settings):
    alpha: NonNegative = 1.0
    share: Share = 1.0


class SAM(Settings):
    rho: NonNegative = 0.05


class EMA(Settings):
    horizon: Share = 0.1


class SWA(Settings):
    start: Share = 0.6
    rate: Share = 0.5


class MLP(Settings):
    width: Count = 256
    depth: Count = 2


class CNN(Settings):
    width: Count = 16


class Whitened(Settings):
    width: Count = 32
    stride: Literal[1, 2] = 2


class TextCNN(Settings):
    width: Count = 128


class XRay(Settings):
    backbone: str = "resnet50.tv_in1k"
    pretrained: bool = True
    freeze: bool = True


class Own(Settings):
    model_config = ConfigDict(extra="allow")


class OwnPenalty(Own, Penalty):
    pass


class Timm(Own):
    backbone: str
    pretrained: bool = False
    freeze: bool = False
    zero_head: bool = False


_RESNETS = ("resnet8", "resnet20", "resnet32", "resnet56", "resnet56-basic", "resnet50-tiny")
BUILT_IN: dict[str, dict[str, tuple[str, type[Settings]]]] = {
    "loss": {
        "nll": ("macso.losses.nll:NLLLoss", Settings),
        "label-smoothing": ("macso.losses.label_smoothing:LabelSmoothingLoss", Smoothing),
        "focal": ("macso.losses.focal:FocalLoss", Focal),
        "flsd": ("macso.losses.flsd:FLSDLoss", Settings),
        "brier": ("macso.losses.brier:BrierLoss", Settings),
        "soft": ("macso.losses.soft:SoftTargetLoss", Soft),
        "dual-focal": ("macso.losses.dual_focal:DualFocalLoss", DualFocal),
        "adafocal": ("macso.losses.adafocal:AdaFocalLoss", AdaFocal),
        "bsce-gra": ("macso.losses.bsce_gra:BSCEGRALoss", BSCEGRA),
        "logit-norm": ("macso.losses.logit_norm:LogitNormLoss", LogitNorm),
    },
    "penalty": {
        "macso": ("macso.losses.macso:MACSOLoss", MACSO),
        "mdca": ("macso.losses.mdca:MDCALoss", Penalty),
        "mbls": ("macso.losses.mbls:MbLSLoss", Margin),
        "mmce": ("macso.losses.mmce:MMCELoss", MMCE),
        "dca": ("macso.losses.dca:DCALoss", DCA),
        "acls": ("macso.losses.acls:ACLSLoss", Margin),
        "crl": ("macso.losses.crl:CRLLoss", Penalty),
        "confidence": ("macso.losses.confidence_penalty:ConfidencePenaltyLoss", ConfidencePenalty),
        "cals": ("macso.losses.cals:CALSLoss", CALS),
    },
    "algorithm": {
        "mixup": ("macso.training.algorithms.mixup:Mixup", Mixup),
        "regmixup": ("macso.training.algorithms.regmixup:RegMixup", RegMixup),
        "cutmix": ("macso.training.algorithms.cutmix:CutMix", CutMix),
        "sam": ("macso.training.algorithms.sam:SAM", SAM),
    },
    "average": {
        "ema": ("macso.training.average:EMA", EMA),
        "swa": ("macso.training.average:SWA", SWA),
    },
    "model": {
        "linear": ("macso.models.linear:linear", Settings),
        "mlp": ("macso.models.mlp:mlp", MLP),
        "cnn": ("macso.models.cnn:cnn", CNN),
        **{name: (f"macso.models.resnet:{name.replace('-', '_')}", Settings) for name in _RESNETS},
        "whitened": ("macso.models.whitened:Whitened", Whitened),
        "text-cnn": ("macso.models.text_cnn:TextCNN", TextCNN),
        "xray-resnet50": ("macso.models.xray:xray_resnet50", XRay),
    },
}


@dataclass(frozen=True)
class GridPoint:
    """One point of a part's grid."""

    part: Part
    label: str  # its name and the settings that differ from the defaults
    searched: dict[str, Any]
    edges: list[str]  # searched settings that are the smallest or largest of their lists
    beta: float | None
    pretrained: str | None
    texts: list[str]  # in settings that are not macso's own, and so may name files


def kind_of(role: str, given: dict[str, Any], *place: str) -> tuple[str, type[Settings]]:
    """What builds a part, and its settings' type."""
    name = str(given.get("name"))
    if name in BUILT_IN[role]:
        return BUILT_IN[role][name]
    if role == "model" and name.startswith("timm/"):
        return TIMM, Timm
    if is_own(name) and role != "average":
        return name, OwnPenalty if role == "penalty" else Own
    if "name" not in given:
        raise Mistake(place, "needs a `name`")
    if others := [other for other in BUILT_IN if name in BUILT_IN[other]]:
        raise Mistake(place, f"'{name}' is {a_or_an(others[0])}, not {a_or_an(role)}")
    timm = ", and timm's as timm/NAME" if role == "model" else ""
    own = "" if role == "average" else f" Name your own as module:Name{timm}."
    raise Mistake(place, unknown(role, name, BUILT_IN[role]) + own)


def points(lists: dict[str, list[Any]], *place: str) -> list[dict[str, Any]]:
    size = math.prod(map(len, lists.values()))
    if not 0 < size <= MAX_GRID:
        raise Mistake(place, f"a grid must have from 1 to {MAX_GRID:,} points, not {size:,}")
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def grid(role: str, given: dict[str, Any], *place: str) -> list[GridPoint]:
    """Every combination of the settings that are lists."""
    target, kind = kind_of(role, given, *place)
    fixed = {key: value for key, value in given.items() if key != "name"}
    if kind is Timm:
        fixed["backbone"] = given["name"].removeprefix("timm/")
    lists = {key: values for key, values in fixed.items() if isinstance(values, list)}
    name = target.rpartition(":")[2] if ":" in given["name"] else given["name"].split("/")[0]
    choices = []
    for searched in points(lists, *place):
        checked = check(kind, fixed | searched, *place)
        settings = checked.model_dump()
        beta = settings.pop("beta") if role == "penalty" else None
        pretrained = kind in (Timm, XRay) and settings.pop("pretrained")
        choices.append(
            GridPoint(
                part=Part(target, settings),
                label=name + _unusual(checked),
                searched={key: value for key, value in searched.items() if len(lists[key]) > 1},
                edges=[key for key, value in searched.items() if at_edge(value, lists[key])],
                beta=beta,
                pretrained=settings["backbone"] if pretrained else None,
                texts=list(_texts(checked.model_extra)),
            )
        )
    return choices


def _unusual(settings: Settings) -> str:
    """Those that differ from the defaults, as part of a folder's name."""
    shown = [
        f"-{key}{value:g}" if isinstance(value, int | float) else f"-{value}"
        for key, value in settings.model_dump(exclude_defaults=True).items()
    ]
    return "".join(sorted(shown))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def at_edge(value: object, values: list[Any]) -> bool:
    numbers = all(type(item) in (int, float) for item in values)
    return numbers and len(set(values)) > 1 and value in (min(values), max(values))
