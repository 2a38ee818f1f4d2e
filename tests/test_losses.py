"""Contract tests over every built-in loss, against slow formulas written with plain floats."""

import inspect
import math
from pkgutil import resolve_name
from statistics import correlation, fmean

import pytest
import torch

from macso import losses
from macso.config.parts import BUILT_IN, grid
from macso.training.build import instantiate

ROWS, CLASSES, EPOCHS, EPOCH = 12, 4, 10, 4
ALPHA = 0.8 * (EPOCH + 1) / EPOCHS


def softmax(row):
    return [math.exp(z) / sum(map(math.exp, row)) for z in row]


def hard(y, smoothing=0.0):
    return [1 - smoothing if k == y else smoothing / (CLASSES - 1) for k in range(CLASSES)]


def gradual(y, before):
    return [(1 - ALPHA) * a + ALPHA * b for a, b in zip(hard(y), before, strict=True)]


def rowwise(formula):
    return lambda zs, ys, olds: fmean(map(formula, zs, map(softmax, zs), ys, olds))


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def kl(p, t):
    pairs = [(a / sum(p), b / sum(t)) for a, b in zip(p, t, strict=True)]
    return sum(b * math.log(b / a) for a, b in pairs if b)


DISTANCES = {
    "correlation": lambda p, t: 1 - correlation(p, t),
    "mean": lambda p, t: abs(fmean(p) - fmean(t)),
    "kl": kl,
}
TARGETS = {"gradual": gradual, "hard": lambda y, _: hard(y), "smoothed": lambda y, _: hard(y, 0.1)}


def macso(targets, distance):
    def formula(zs, ys, olds):
        p, t = list(map(softmax, zs)), list(map(TARGETS[targets], ys, olds))
        if distance == "sample-correlation":
            return fmean(map(DISTANCES["correlation"], p, t))
        return fmean(map(DISTANCES[distance], zip(*p, strict=True), zip(*t, strict=True)))

    return formula


def mmce(exponent):
    def formula(zs, ys, _):
        c = [max(softmax(z)) for z in zs]
        right = [z.index(max(z)) == y for z, y in zip(zs, ys, strict=True)]
        w = [(r - ci) / right.count(r) ** exponent for r, ci in zip(right, c, strict=True)]
        pairs = [(i, j) for i in range(len(c)) for j in range(len(c))]
        return math.sqrt(sum(w[i] * w[j] * math.exp(-abs(c[i] - c[j]) / 0.4) for i, j in pairs))

    return formula


def dca(zs, ys, _):
    right = fmean(z.index(max(z)) == y for z, y in zip(zs, ys, strict=True))
    return abs(fmean(max(softmax(z)) for z in zs) - right)


def acls(z, p, y, _):
    others = [max(max(z) - zk - 1, 0) ** 2 for zk in z if zk < max(z)]
    return max(max(z) - 1, 0) ** 2 + 0.1 * fmean(others)


def dual_focal(z, p, y, _):
    q = max([pk for pk in p if pk < p[y]], default=0)
    return -((1 - p[y] + q) ** 5) * math.log(p[y])


def soft(gamma):
    return rowwise(
        lambda z, p, y, old: -dot(gradual(y, old), [(1 - pk) ** gamma * math.log(pk) for pk in p])
    )


def focal(gamma):
    return rowwise(lambda z, p, y, _: -((1 - p[y]) ** gamma(p[y])) * math.log(p[y]))


CASES = [
    ("nll", {}, focal(lambda _: 0)),
    ("focal", {"gamma": 0.5}, focal(lambda _: 0.5)),
    ("flsd", {}, focal(lambda p: 5 if p < 0.2 else 3)),
    ("adafocal", {}, focal(lambda _: 1)),
    ("label-smoothing", {}, rowwise(lambda z, p, y, _: -dot(hard(y, 0.05), map(math.log, p)))),
    ("brier", {}, rowwise(lambda z, p, y, _: math.dist(p, hard(y)) ** 2)),
    ("bsce-gra", {"gamma": 1}, rowwise(lambda z, p, y, _: -math.dist(p, hard(y)) * math.log(p[y]))),
    ("dual-focal", {}, rowwise(dual_focal)),
    ("soft", {}, soft(0)),
    ("soft", {"gamma": 2, "previous": "model"}, soft(2)),
    ("mdca", {}, macso("hard", "mean")),
    ("mbls", {"margin": 1}, rowwise(lambda z, *_: fmean(max(max(z) - zk - 1, 0) for zk in z))),
    ("acls", {"margin": 1}, rowwise(acls)),
    ("mmce", {}, mmce(2)),
    ("mmce", {"form": "formula"}, mmce(1)),
    ("dca", {}, dca),
    ("macso", {"previous": "model"}, macso("gradual", "correlation")),
    *(
        ("macso", {"targets": targets, "distance": distance}, macso(targets, distance))
        for targets in TARGETS
        for distance in (*DISTANCES, "sample-correlation")
    ),
]
CATALOGUE = {name: role for role in ("loss", "penalty") for name in BUILT_IN[role]}
every_loss = pytest.mark.parametrize(
    ("name", "settings", "formula"), CASES, ids=[f"{name} {given}" for name, given, _ in CASES]
)


def in_second_epoch(name, settings, earlier, labels):
    """The loss as a function of logits, after an epoch in which the logits were ``earlier``."""
    part = grid(CATALOGUE[name], {"name": name, **settings})[0].part
    sizes = {"num_samples": len(labels) + 3, "num_classes": earlier.shape[1], "epochs": EPOCHS}
    loss = instantiate(part, **sizes).to(earlier.device)
    indices = torch.arange(len(labels), device=earlier.device).flip(0) + 3
    extra = {"previous": earlier.float().softmax(1)} if settings.get("previous") else {}
    loss(earlier, labels, indices, **extra)
    getattr(loss, "set_epoch", id)(EPOCH)
    return lambda logits: loss(logits, labels, indices, **extra)


def batch():
    generator = torch.Generator().manual_seed(0)
    logits, earlier = 2 * torch.randn(2, ROWS, CLASSES, generator=generator, dtype=torch.float64)
    return logits, earlier, torch.arange(ROWS) % CLASSES


def test_every_built_in_loss_has_a_formula_here():
    assert {name for name, *_ in CASES} == set(CATALOGUE)


@pytest.mark.parametrize(("role", "name"), [(r, n) for r in BUILT_IN for n in BUILT_IN[r]])
def test_settings_match_the_constructor(role, name):
    target, settings = BUILT_IN[role][name]
    parameters = inspect.signature(resolve_name(target)).parameters.values()
    defaults = {
        p.name: p.default
        for p in parameters
        if p.default is not p.empty and p.kind != p.KEYWORD_ONLY
    }
    assert defaults == settings().model_dump(exclude={"beta", "pretrained"})


@every_loss
def test_value_is_the_formulas(name, settings, formula):
    logits, earlier, labels = batch()
    expected = formula(logits.tolist(), labels.tolist(), earlier.softmax(1).tolist())
    assert expected > 1e-3
    value = in_second_epoch(name, settings, earlier, labels)(logits)
    assert value.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "settings", "formula"),
    [case for case in CASES if case[0] not in ("acls", "bsce-gra")],  # these stop some gradients
)
def test_gradient_is_the_formulas(name, settings, formula):
    logits, earlier, labels = batch()
    direction = (
        torch.linspace(-1, 1, logits.numel(), dtype=torch.float64).sin().view_as(logits) ** 3
    )
    ahead, behind = (
        formula((logits + step * direction).tolist(), labels.tolist(), earlier.softmax(1).tolist())
        for step in (1e-6, -1e-6)
    )
    in_second_epoch(name, settings, earlier, labels)(logits.requires_grad_()).backward()
    slope = (logits.grad * direction).sum().item()
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-3, abs=1e-8)


def test_stopped_gradients():
    z = torch.tensor([[3.0, 0.0]], requires_grad=True)
    losses.ACLSLoss(margin=1)(z, torch.tensor([0])).backward()
    assert z.grad.tolist() == [[pytest.approx(2 * 2), pytest.approx(-0.1 * 2 * 2)]]
    z = torch.zeros(1, 2, requires_grad=True)
    losses.BSCEGRALoss(gamma=2, norm=2)(z, torch.tensor([0])).backward()
    assert z.grad.tolist() == [[pytest.approx(0.5 * -0.5), pytest.approx(0.5 * 0.5)]]


AWKWARD = {
    "extreme": (1e4 * batch()[0].float(), batch()[2]),
    "certain and right": (200 * torch.eye(4), torch.arange(4)),
    "flat": (torch.zeros(8, 4), torch.arange(8) % 4),
    "absent classes": (torch.linspace(-3, 3, 800).view(4, 200), torch.tensor([0, 0, 7, 7])),
    "batch of one": (torch.tensor([[1.0, 2.0, 0.0]]), torch.tensor([0])),
    "two classes": (batch()[0][:, :2].float(), batch()[2] % 2),
    "float16": (20 * batch()[0].half(), batch()[2]),
    "bfloat16": (20 * batch()[0].bfloat16(), batch()[2]),
}


@every_loss
def test_finite_on_awkward_batches(name, settings, formula):
    for case, (logits, labels) in AWKWARD.items():
        leaf = logits.clone().requires_grad_()
        with torch.autocast("cpu", torch.bfloat16):
            value = in_second_epoch(name, settings, logits, labels)(leaf)
        value.backward()
        assert (value.dtype, value.shape) == (torch.float32, ()), case
        assert value.isfinite() and leaf.grad.isfinite().all(), case


@every_loss
def test_never_reads_the_device(name, settings, formula):
    logits, earlier, labels = (tensor.to("meta") for tensor in batch())
    in_second_epoch(name, settings, earlier, labels)(logits.requires_grad_()).backward()
    assert logits.grad.shape == (ROWS, CLASSES)


def test_focal_gradient_vanishes_when_certain():
    z = torch.tensor([[20.0, 0.0]], requires_grad=True)
    losses.FocalLoss(gamma=0.5)(z, torch.tensor([0])).backward()
    assert z.grad.abs().max() < 1e-6


def test_published_mmce_is_zero_without_errors():
    assert losses.MMCELoss()(torch.eye(3), torch.arange(3)) == 0


def test_adafocal_follows_the_validation_gap():
    loss = losses.AdaFocalLoss(bins=2)
    logits = torch.tensor([[0.6, 0.4], [0.6, 0.4], [0.9, 0.1], [0.9, 0.1]]).log()
    labels = torch.tensor([0, 0, 0, 1])  # gaps of -0.4 and +0.4
    loss.observe_validation(logits, labels)
    assert loss.gammas.tolist() == pytest.approx([math.exp(-0.4), math.exp(0.4)])
    for _ in range(4):  # exp(-2) is below 0.2, so the sign turns
        loss.observe_validation(logits, labels)
    assert loss.gammas.tolist() == pytest.approx([-0.2, math.exp(2)])
    value = loss(torch.tensor([[0.5, 0.5]]).log(), torch.tensor([0]))
    assert value.item() == pytest.approx(1.5**0.2 * math.log(2))
    for _ in range(9):
        loss.observe_validation(logits, labels)
    assert loss.gammas.tolist() == [-2, 20]
