"""Contract tests over every built-in loss, against slow formulas written with plain floats."""

import inspect
import math
from itertools import product
from pkgutil import resolve_name
from statistics import correlation
from typing import get_args

import pytest
import torch
from formulas import CASES, CATALOGUE, EPOCH, TARGETS, build, cals, every_loss, pearson

from macso import losses
from macso.config.parts import BUILT_IN, FollowsSamples, MixesRows, grid
from macso.losses.memory import Memory
from macso.runs.spec import Part
from macso.training.build import instantiate

ROWS, CLASSES = 12, 4


def in_second_epoch(name, settings, earlier, labels):
    """Return the loss as a function of logits, after an epoch whose logits were ``earlier``."""
    loss = build(name, settings, len(labels) + 3, earlier.shape[1]).to(earlier.device)
    indices = torch.arange(len(labels), device=earlier.device).flip(0) + 3
    extra = {"previous": earlier.float().softmax(1)} if settings.get("previous") else {}
    loss(earlier, labels, indices, **extra)
    getattr(loss, "set_epoch", id)(EPOCH)
    return lambda logits: loss(logits, labels, indices, **extra)


def batch():
    generator = torch.Generator().manual_seed(0)
    logits, earlier = 2 * torch.randn(2, ROWS, CLASSES, generator=generator, dtype=torch.float64)
    return logits, earlier, torch.arange(ROWS) % CLASSES


def test_the_formulas_correlation_is_pearsons():
    a, b = batch()[0].T[:2].tolist()
    assert pearson(a, b) == pytest.approx(correlation(a, b))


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


WITH_CHECKS = [(role, name) for role in ("loss", "penalty", "algorithm") for name in BUILT_IN[role]]
PROBES = (-1, 0, 0.5, 1, 1.5, 30, "no such choice")


def accepts(make, *arguments, **options):
    try:
        make(*arguments, **options)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize(("role", "name"), WITH_CHECKS)
def test_a_config_and_a_constructor_accept_the_same_values(role, name):
    target, settings = BUILT_IN[role][name]
    sizes = {"num_samples": ROWS, "num_classes": CLASSES, "epochs": 2}
    # Which of MACSO's settings have an effect depends on its targets.
    contexts = [{"targets": targets} for targets in TARGETS] if name == "macso" else [{}]
    for setting in settings.model_fields.keys() - {"beta"}:
        choices = get_args(settings.model_fields[setting].annotation)
        for context, value in product(contexts, (*PROBES, *choices)):
            given = context | {setting: value}
            by_config = accepts(grid, role, {"name": name, **given})
            assert by_config == accepts(instantiate, Part(target, given), **sizes), given


@every_loss
def test_the_registry_knows_which_losses_follow_samples(name, settings, formula):
    registered = BUILT_IN[CATALOGUE[name]][name][1](**settings)
    follows = isinstance(registered, FollowsSamples) and registered.follows_samples()
    modules = build(name, settings, ROWS, CLASSES).modules()
    assert follows == any(isinstance(module, Memory) for module in modules)


@pytest.mark.parametrize("name", BUILT_IN["algorithm"])
def test_the_registry_knows_which_algorithms_mix_rows(name):
    target, settings = BUILT_IN["algorithm"][name]
    assert issubclass(settings, MixesRows) == getattr(resolve_name(target), "mixes_rows", False)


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


def test_logit_norm_ignores_the_logits_scale():
    logits, _, labels = batch()
    torch.testing.assert_close(*(losses.LogitNormLoss()(s * logits, labels) for s in (1, 30)))


def test_crl_counts_an_epoch_once_however_often_a_sample_comes():
    loss, rows, labels = losses.CRLLoss(3), torch.arange(3), torch.zeros(3).long()
    right, wrong = [1.0, 0.0], [0.0, 1.0]
    for epoch, logits in enumerate(
        [[right, right, right], [right, right, wrong], [right, wrong, wrong]]
    ):
        for _ in range(2):  # as when a loop resumes within the epoch
            loss.set_epoch(epoch)
            value = loss(torch.tensor(logits), labels, rows)
        assert (value == 0) == (epoch < 2)
    loss.set_epoch(3)
    assert loss.ranks.tolist() == [1, 0.5, 0]  # of the counts 3, 2 and 1


def test_cals_follows_the_validation_logits():
    loss, labels = losses.CALSLoss(2, margin=2), torch.tensor([0, 0])
    logits = torch.tensor([[6.0, 0.0], [4.0, 0.0]])  # h is -1 for class 0, and 2 and 1 for class 1
    for _ in range(10):
        loss.observe_validation(logits, labels)
    assert loss.multipliers.tolist() == pytest.approx([1e-6, 15])
    assert loss.stiffness.tolist() == pytest.approx([1, 1.2])
    loss.multipliers.fill_(0.3), loss.stiffness.fill_(1.2)
    expected = cals([6.0, 0.0], multiplier=0.3, stiffness=1.2)
    assert loss(logits[:1], labels[:1]).item() == pytest.approx(expected)
