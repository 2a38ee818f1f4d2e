"""Every built-in loss as a slow formula on plain floats, written independently of the package."""

import math
from statistics import fmean

import pytest

from macso.config.parts import BUILT_IN, grid
from macso.training.build import instantiate

EPOCHS, EPOCH = 10, 4
ALPHA = 0.8 * (EPOCH + 1) / EPOCHS


def softmax(row):
    return [math.exp(z) / sum(map(math.exp, row)) for z in row]


def hard(y, p, smoothing=0.0):
    """Return a label as a vector over the classes of ``p``. It may be probabilities already."""
    t = y if isinstance(y, list) else [k == y for k in range(len(p))]
    return [(1 - smoothing) * tk + smoothing * (1 - tk) / (len(p) - 1) for tk in t]


def log(p):
    return math.log(p) if p else -math.inf


def pearson(a, b):
    """Return Pearson's correlation, with the floor that docs/methods.md puts under each norm."""
    u, v = ([x - fmean(column) for x in column] for column in (a, b))
    squares = [max(dot(c, c), 0.01 * dot(x, x) + 1e-12) for c, x in ((u, a), (v, b))]
    return dot(u, v) / math.sqrt(math.prod(squares))


def gradual(y, before):
    return [(1 - ALPHA) * a + ALPHA * b for a, b in zip(hard(y, before), before, strict=True)]


def rowwise(formula):
    """Average a formula of one row's logits, softmax, label and earlier softmax over a batch."""
    return lambda zs, ys, olds: fmean(map(formula, zs, map(softmax, zs), ys, olds))


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True) if x)


def kl(p, t):
    return sum(
        b / sum(t) * (log(b / sum(t)) - log(a and a / sum(p)))
        for a, b in zip(p, t, strict=True)
        if b
    )


DISTANCES = {
    "correlation": lambda p, t: 1 - pearson(p, t),
    "mean": lambda p, t: abs(fmean(p) - fmean(t)),
    "kl": kl,
}
TARGETS = {"gradual": gradual, "hard": hard, "smoothed": lambda y, p: hard(y, p, 0.1)}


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
        if exponent == 2 and len(set(right)) == 1:
            return 0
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
        lambda z, p, y, old: -dot(gradual(y, old), [(1 - pk) ** gamma * log(pk) for pk in p])
    )


def focal(gamma):
    return rowwise(
        lambda z, p, y, _: -dot(hard(y, p), [(1 - pk) ** gamma(pk) * log(pk) for pk in p])
    )


def crl(zs, ys, olds):
    """Return CRL after EPOCH epochs, of which the loss has seen only one."""
    r = [(old.index(max(old)) == y) / EPOCH for old, y in zip(olds, ys, strict=True)]
    c = [max(softmax(z)) for z in zs]
    pairs = [(i, (i + 1) % len(c)) for i in range(len(c))]
    signs = [(r[i] > r[j]) - (r[i] < r[j]) for i, j in pairs]
    terms = [abs(r[i] - r[j]) - s * (c[i] - c[j]) for (i, j), s in zip(pairs, signs, strict=True)]
    return fmean(max(term, 0) for term in terms)


def logit_norm(z, _p, y, _):
    scaled = [zk / (0.5 * (math.hypot(*z) + 1e-7)) for zk in z]
    return -dot(hard(y, z), map(log, softmax(scaled)))


def cals(z, *_, multiplier=1e-6, stiffness=1):
    return fmean(
        multiplier * h + stiffness * h**2 / 2
        if multiplier + stiffness * h >= 0
        else -(multiplier**2) / (2 * stiffness)
        for h in ((max(z) - zk - 2) / 2 for zk in z)
    )


CASES = [
    ("nll", {}, focal(lambda _: 0)),
    ("focal", {"gamma": 0.5}, focal(lambda _: 0.5)),
    ("flsd", {}, focal(lambda p: 5 if p < 0.2 else 3)),
    ("adafocal", {}, focal(lambda _: 1)),
    ("label-smoothing", {}, rowwise(lambda z, p, y, _: -dot(hard(y, p, 0.05), map(log, p)))),
    ("brier", {}, rowwise(lambda z, p, y, _: math.dist(p, hard(y, p)) ** 2)),
    (
        "bsce-gra",
        {"gamma": 1},
        rowwise(lambda z, p, y, _: -math.dist(p, hard(y, p)) * math.log(p[y])),
    ),
    ("dual-focal", {}, rowwise(dual_focal)),
    ("soft", {}, soft(0)),
    ("soft", {"gamma": 2, "previous": "model"}, soft(2)),
    ("mdca", {}, macso("hard", "mean")),
    ("mbls", {"margin": 1}, rowwise(lambda z, *_: fmean(max(max(z) - zk - 1, 0) for zk in z))),
    ("acls", {"margin": 1}, rowwise(acls)),
    ("mmce", {}, mmce(2)),
    ("mmce", {"form": "formula"}, mmce(1)),
    ("dca", {}, dca),
    ("crl", {}, crl),
    ("logit-norm", {"tau": 0.5}, rowwise(logit_norm)),
    ("confidence", {}, rowwise(lambda z, p, *_: math.log(len(p)) + dot(p, map(log, p)))),
    ("cals", {"margin": 2}, rowwise(cals)),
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


def build(name, settings, samples, classes, **options):
    part = grid(CATALOGUE[name], {"name": name, **settings})[0].part
    part.settings.update(options)
    return instantiate(part, num_samples=samples, num_classes=classes, epochs=EPOCHS)
