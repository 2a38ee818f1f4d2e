"""Whatever a loss is given, it returns its formula's value or raises a ValueError."""

import math
import random
from functools import partial

import pytest
import torch
from formulas import CATALOGUE, EPOCH, build, every_loss
from torch._dynamo.utils import counters
from torch.nn import functional as F

from macso import losses
from macso.posthoc import TemperatureScaling

pytestmark = pytest.mark.filterwarnings("ignore:a correlation across batches")
NEED_ONE_CLASS = {"flsd", "adafocal", "bsce-gra", "dual-focal", "mmce", "dca", "crl"}
PULL_ON_EVERY_CLASS = {"label-smoothing", "mbls", "acls", "logit-norm", "cals"}


def called(name, settings, logits, labels, earlier=None, wrap=lambda loss: loss, **options):
    """Return the loss's value in its second epoch, after an epoch whose logits were ``earlier``."""
    earlier = logits.detach() if earlier is None else earlier
    classes = max(2, logits.shape[min(1, logits.ndim - 1)] if logits.ndim else 2)
    indices = torch.arange(max(1, logits.numel() // classes))
    loss = build(name, settings, len(indices), classes, **options)
    extra = {}
    if settings.get("previous") and logits.ndim:
        extra["previous"] = earlier.double().softmax(min(1, logits.ndim - 1))
    if hasattr(loss, "set_epoch"):
        loss.set_epoch(0)
        loss(earlier, labels, indices, **extra)
        loss.set_epoch(EPOCH)
    return wrap(loss)(logits, labels, indices, **extra)


def usual():
    generator = torch.Generator().manual_seed(0)
    y = torch.randint(4, (16,), generator=generator)
    return torch.randn(16, 4, generator=generator) + 2 * F.one_hot(y, 4), y


@every_loss
def test_ignored_rows_count_for_nothing_whatever_they_hold(name, settings, formula):
    z, y = usual()
    plain, padded = z[::2].clone().requires_grad_(), z.clone()
    padded[1], y[1::2] = math.nan, -100
    expected = called(name, settings, plain, y[::2])
    found = called(name, settings, padded.requires_grad_(), y)
    torch.testing.assert_close(found, expected)
    (found + expected).backward()
    torch.testing.assert_close(padded.grad[::2], plain.grad)
    assert not padded.grad[1::2].any()
    assert called(name, settings, z, torch.full((16,), 2), ignore_index=2) == 0


@every_loss
def test_column_labels_and_pixels_give_the_plain_value(name, settings, formula):
    z, y = usual()
    plain, pixels = called(name, settings, z, y), z.view(2, 2, 4, 4).movedim(-1, 1)
    assert called(name, settings, z, y[:, None].byte()) == plain
    if name == "mmce":
        with pytest.raises(ValueError, match="Flatten them with"):
            called(name, settings, pixels, y.view(2, 2, 4))
    else:
        torch.testing.assert_close(called(name, settings, pixels, y.view(2, 2, 4)), plain)


def test_a_table_of_samples_says_how_to_flatten_pixels():
    with pytest.raises(ValueError, match="flatten them with"):
        losses.MACSOLoss(2, 3, 2)(torch.zeros(2, 3, 4), torch.zeros(2, 4).long(), torch.arange(2))


@every_loss
def test_mixups_targets(name, settings, formula):
    z, y = usual()
    mixed = 0.7 * F.one_hot(y, 4) + 0.3 * F.one_hot(y.flip(0), 4)
    if name in NEED_ONE_CLASS:
        with pytest.raises(ValueError, match="one true class"):
            called(name, settings, z, mixed)
    else:
        expected = formula(z.tolist(), mixed.tolist(), z.softmax(1).tolist())
        assert called(name, settings, z, mixed).item() == pytest.approx(expected, rel=1e-4)


def test_mixup_with_label_smoothing_learns():
    torch.manual_seed(0)
    y = torch.arange(512) % 10
    x, model = torch.randn(512, 10) + 4 * F.one_hot(y), torch.nn.Linear(10, 10)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(100):
        other = torch.randperm(512)
        targets = 0.7 * F.one_hot(y) + 0.3 * F.one_hot(y[other])
        optimizer.zero_grad()
        losses.LabelSmoothingLoss()(model(0.7 * x + 0.3 * x[other]), targets).backward()
        optimizer.step()
    assert (model(x).argmax(1) == y).float().mean() > 0.9


@every_loss
def test_masked_classes(name, settings, formula):
    z, y = usual()
    z[y != 3, 3] = -math.inf
    smoothed_kl = (settings.get("targets"), settings.get("distance")) == ("smoothed", "kl")
    if name in PULL_ON_EVERY_CLASS or smoothed_kl:
        with pytest.raises(ValueError, match="infinite at a logit of -inf"):
            called(name, settings, z, y)
    else:
        (found := called(name, settings, z.requires_grad_(), y)).backward()
        expected = formula(z.tolist(), y.tolist(), z.softmax(1).tolist())
        assert found.item() == pytest.approx(expected, rel=1e-4) and z.grad.isfinite().all()


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("shape", [(4,), (6, 4), (3, 4, 5), (2, 4, 3, 2)])
@pytest.mark.parametrize("soft", [False, True])
def test_weight_and_reduction_are_torchs(reduction, shape, soft):
    torch.manual_seed(0)
    z, axis = torch.randn(shape), min(1, len(shape) - 1)
    y = torch.rand(shape).softmax(axis) if soft else torch.rand(shape).argmax(axis)
    options = {"weight": torch.tensor([1.0, 0.2, 3.0, 0.5]), "reduction": reduction}
    if not soft and y.ndim:
        y[0] = -100
    for ours, smoothing in (
        (losses.NLLLoss(**options), 0),
        (losses.FocalLoss(0, **options), 0),
        (losses.LabelSmoothingLoss(0.15, **options), 0.2),
    ):
        theirs = F.cross_entropy(z, y, label_smoothing=smoothing, **options)
        torch.testing.assert_close(ours(z, y), theirs)


@pytest.mark.parametrize("name", [name for name, role in CATALOGUE.items() if role == "loss"])
def test_every_task_loss_takes_weight_and_reduction(name):
    (z, y), weight = usual(), torch.tensor([2.0, 2.0, 2.0, 2.0])
    of = partial(called, name, {}, z, y)
    rows = of(reduction="none")
    torch.testing.assert_close((rows.mean(), rows.sum()), (of(), of(reduction="sum")))
    torch.testing.assert_close(of(weight=weight, reduction="none"), 2 * rows)
    if name not in ("label-smoothing", "soft"):  # these two weight each class's term, as torch does
        weight = torch.tensor([1.0, 0.0, 3.0, 0.5])
        torch.testing.assert_close(of(weight=weight), rows @ weight[y] / weight[y].sum())
    with pytest.raises(ValueError, match="weight has 3 values, for 4 classes"):
        of(weight=torch.ones(3))


def drawn(rng):
    """Return random logits and labels, and their rows as `plain_rows` gives them."""
    torch.manual_seed(rng.getrandbits(32))
    rows, classes = rng.choice([1, 2, 3, 4, 9]), rng.choice([1, 2, 3, 4, 4])
    extra = rng.choice([(), (), (), (1,), (4,), (2, 3)])
    logits = (2 * torch.randn(rows, classes, *extra)).to(rng.choice(3 * FLOATS + [torch.int64]))
    numbers = torch.randint(classes, (rows, *extra))
    if rng.random() < 0.5:
        numbers[torch.rand(numbers.shape) < 0.3] = rng.choice([-100, -100, -100, -1, classes])
    probabilities = torch.randn(logits.shape).softmax(1)
    sound = [numbers, numbers, numbers.int(), numbers.unsqueeze(1), probabilities]
    unsound = [
        *(
            numbers.float(),
            numbers > 0,
            numbers[None],
            numbers[1:],
            numbers.repeat(2, *[1] * len(extra)),
        ),
        *(
            2 * probabilities,
            probabilities.log() - 1,
            probabilities.round().long(),
            numbers.tolist(),
        ),
    ]
    labels = rng.choice(sound if rng.random() < 0.7 else unsound)
    return logits, labels, plain_rows(logits, labels)


FLOATS = [torch.float32, torch.float64, torch.bfloat16]


def plain_rows(logits, labels):
    """Return each kept row's logits and label as plain values, or None for invalid inputs."""
    if not isinstance(labels, torch.Tensor) or logits.shape[1] < 2 or labels.dtype == torch.bool:
        return None
    if not labels.is_floating_point():
        labels = (labels.squeeze(1) if labels.ndim == logits.ndim else labels).long()
    elif (
        labels.shape != logits.shape or (labels < 0).any() or (labels.sum(1) - 1).abs().max() > 0.1
    ):
        return None
    try:
        if not logits.is_floating_point() or (labels.ndim == 1 and len(labels) != len(logits)):
            return None
        F.cross_entropy(logits.float(), labels)
    except (RuntimeError, ValueError, IndexError):
        return None
    zs = logits.double().movedim(1, -1).flatten(0, -2).tolist()
    ys = labels.movedim(1, -1).flatten(0, -2) if labels.is_floating_point() else labels.flatten()
    return [(z, y) for z, y in zip(zs, ys.tolist(), strict=True) if y != -100]


@every_loss
def test_random_inputs_give_the_formula_or_a_value_error(name, settings, formula):
    rng, valued = random.Random(f"{name} {settings}"), 0
    for _ in range(120):
        logits, labels, rows = drawn(rng)
        if rows and any(len(set(z)) < len(z) for z, _ in rows):
            continue  # in a tie, formulas do not say which class is on top
        if rows is not None and labels.is_floating_point() and name in NEED_ONE_CLASS:
            rows = None
        if rows is None or (name == "mmce" and logits.ndim > 2):
            with pytest.raises(ValueError):
                called(name, settings, logits, labels)
            continue
        zs, ys = [z for z, _ in rows], [y for _, y in rows]
        olds = torch.tensor(zs, dtype=torch.float64).softmax(-1).tolist()
        expected = formula(zs, ys, olds) if rows else 0
        found = called(name, settings, logits, labels).item()
        assert found == pytest.approx(expected, rel=2e-3, abs=2e-5), (logits, labels)
        valued += 1
    assert valued > 8


@every_loss
def test_state_stays_finite_when_a_row_overflows(name, settings, formula):
    z, y = usual()
    z = z.half()
    z[0, 1] = math.inf
    kept = []
    called(name, settings, z, y, wrap=lambda loss: kept.append(loss) or loss)
    (loss,) = kept
    if name == "cals":
        loss.observe_validation(z, y)
    if name == "adafocal":
        loss.observe_validation(z, y)
        (sound := losses.AdaFocalLoss()).observe_validation(z[1:], y[1:])
        torch.testing.assert_close(loss.gammas, sound.gammas)
    assert all(values.isfinite().all() for values in loss.state_dict().values())


@pytest.mark.parametrize("name", ["focal", "macso", "mmce", "soft", "crl"])
def test_a_users_compiled_loop_has_one_graph_and_ignores_rows(name):
    z, y = usual()
    y[::3] = -100
    torch.compiler.reset()
    counters.clear()

    def compiled(loss):
        step = torch.compile(loss, backend="aot_eager", fullgraph=True)
        return lambda *batch: [step(*batch) for _ in range(3)][-1]

    torch.testing.assert_close(called(name, {}, z, y, wrap=compiled), called(name, {}, z, y))
    assert counters["stats"]["unique_graphs"] == 1


def test_per_sample_gradients_work():
    z, y = usual()
    found = torch.vmap(torch.func.grad(losses.NLLLoss()))(z, y)
    torch.testing.assert_close(found, z.softmax(1) - F.one_hot(y))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (partial(losses.FocalLoss, -1), "gamma must be a number at least 0, not -1"),
        (partial(losses.FocalLoss, math.nan), "gamma"),
        (partial(losses.FocalLoss, [1, 2]), "gamma"),
        (partial(losses.LabelSmoothingLoss, 10), "alpha must be a number from 0 to 1, not 10"),
        (partial(losses.MbLSLoss, -1), "margin"),
        (partial(losses.BSCEGRALoss, norm=0), "norm"),
        (partial(losses.AdaFocalLoss, 1.5), "bins must be a whole number"),
        (partial(losses.MACSOLoss, 0, 3, 2), "num_samples"),
        (partial(losses.MACSOLoss, 8, 3, 2, smoothing=0.2), "no effect"),
        (partial(losses.NLLLoss, reduction="average"), "reduction"),
        (partial(losses.NLLLoss, weight=[1, -1]), "weight"),
        (partial(TemperatureScaling, -1), "temperature must be a number above 0"),
    ],
)
def test_a_setting_out_of_range_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
