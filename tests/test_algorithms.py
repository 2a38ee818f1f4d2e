"""Tests of algorithms, weight averages and recipe options, against slow, independent loops."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import beta, kstest
from test_training import CPU, MACSO, RECIPE, NoReads, compiled_and_plain, part, steady  # noqa: F401
from torch.nn import functional as F
from torch.optim import swa_utils

from macso import losses
from macso.config.parts import BUILT_IN, grid
from macso.data.prepared import Rows
from macso.data.splits import long_tailed, split
from macso.runs.spec import Part, Recipe, RunSpec
from macso.system.errors import UserError
from macso.training import run
from macso.training.device import Execution
from macso.training.loop import Trainer
from macso.training.trial import try_out

PLAIN = replace(MACSO, loss=part("NLLLoss"), penalty=None)
ROLE_OF = {name: role for role in ("algorithm", "average") for name in BUILT_IN[role]}


def with_(name, spec=PLAIN, **settings):
    (choice,) = grid(ROLE_OF[name], {"name": name, **settings})
    return replace(spec, **{ROLE_OF[name]: choice.part})


def with_dropout(num_classes):
    layers = torch.nn.Linear(192, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.3)
    return torch.nn.Sequential(torch.nn.Flatten(), *layers, torch.nn.Linear(8, num_classes))


def soft(labels, weight, partners):
    return weight * F.one_hot(labels, 3) + (1 - weight) * F.one_hot(labels[partners], 3)


def mixup(model, x, y, draws):
    weight, partners = draws[0, 0].item(), draws[:, 1].argsort()
    mixed = torch.stack([weight * x[i] + (1 - weight) * x[j] for i, j in enumerate(partners)])
    F.cross_entropy(model(mixed), soft(y, weight, partners)).backward()


def regmixup(model, x, y, draws):
    weight, partners = draws[0, 0].item(), draws[:, 1].argsort()
    both = torch.cat([x, torch.lerp(x[partners], x, weight)])
    targets = torch.cat([F.one_hot(y, 3), soft(y, weight, partners)])
    F.cross_entropy(model(both), targets).backward()


def cutmix(model, x, y, draws):
    weight, _, down, right, chance = draws[0].tolist()
    side, partners = int(8 * (1 - weight) ** 0.5) * (chance < 0.7), draws[:, 1].argsort()
    top, left = int(8 * down) - side // 2, int(8 * right) - side // 2
    box = ..., slice(max(top, 0), top + side), slice(max(left, 0), left + side)
    mixed = x.clone()
    mixed[box] = x[partners][box]
    F.cross_entropy(model(mixed), soft(y, 1 - x[0, 0][box].numel() / 64, partners)).backward()


def sam(model, x, y):
    F.cross_entropy(model(x), y).backward()
    norm = torch.cat([w.grad.flatten() for w in model.parameters()]).norm()
    moved = copy.deepcopy(model)
    for there, here in zip(moved.parameters(), model.parameters(), strict=True):
        there.data += 0.5 * here.grad / norm
    moved.zero_grad()
    F.cross_entropy(moved(x), y).backward()
    for there, here in zip(moved.parameters(), model.parameters(), strict=True):
        here.grad = there.grad


SLOW = {
    mixup: with_("mixup", alpha=1),
    regmixup: with_("regmixup"),
    cutmix: with_("cutmix", share=0.7),
    sam: with_("sam", rho=0.5),
}


def twin_of(trainer, **options):
    model = copy.deepcopy(trainer.network.model)
    return model, torch.optim.SGD(model.parameters(), 0.05, 0.9, weight_decay=5e-4, **options)


def assert_alike(ours, theirs):
    floats = [{k: x for k, x in s.items() if x.is_floating_point()} for s in (ours, theirs)]
    torch.testing.assert_close(*floats, atol=2e-4, rtol=1e-3)


def test_every_algorithm_has_a_slow_twin():
    assert {slow.__name__ for slow in SLOW} == set(BUILT_IN["algorithm"])


@pytest.mark.parametrize("slow", SLOW, ids=lambda slow: slow.__name__)
def test_an_algorithm_matches_its_slow_twin(prepared, slow):
    trainer = Trainer(SLOW[slow], prepared, CPU)
    model, optimizer = twin_of(trainer)
    for batch in trainer.start_epoch():
        trainer.step(*batch)
        optimizer.zero_grad()
        slow(model, trainer.network.prepare(batch[0], batch[3]), batch[1], *batch[4:])
        optimizer.step()
    assert_alike(trainer.network.model.state_dict(), model.state_dict())


def test_mixups_weights_follow_the_beta_distribution(prepared):
    algorithm = Trainer(with_("mixup", alpha=0.4), prepared, CPU).objective.algorithm
    weights = algorithm.draw(2000, torch.Generator().manual_seed(0))[:, 0]
    assert kstest(weights, beta(0.4, 0.4).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("name", "settings", "plain"),
    [
        ("sam", {"rho": 0}, MACSO),
        ("sam", {"rho": 0}, replace(PLAIN, model=Part("test_algorithms:with_dropout"))),
        ("mixup", {"alpha": 0}, replace(PLAIN, model=Part("test_algorithms:with_dropout"))),
        ("mixup", {"alpha": 0}, replace(MACSO, penalty=part("MDCALoss"))),
        ("cutmix", {"share": 0}, PLAIN),
        ("ema", {"horizon": 0}, MACSO),
    ],
)
def test_at_no_strength_it_is_the_plain_run(prepared, name, settings, plain):
    found = []
    for spec in (plain, with_(name, plain, **settings)):
        trainer = Trainer(spec, prepared, CPU)
        found.append([trainer.run_epoch() for _ in range(3)][-1])
    assert torch.equal(found[0][1], found[1][1])
    assert found[0][0][0] == pytest.approx(found[1][0][0])


def test_sam_leaves_a_losss_state_as_its_first_pass_made_it(prepared):
    both = [Trainer(spec, prepared, CPU) for spec in (MACSO, with_("sam", MACSO, rho=1))]
    for trainer in both:
        trainer.step(*next(trainer.start_epoch()))
    assert torch.equal(*(trainer.objective.losses[1].gradual.table for trainer in both))


class Noisy(torch.nn.Module):
    def forward(self, step):
        logits, features = step.features(step.inputs)
        assert torch.equal(step.network[-1](features), logits)
        return step.loss(logits, step.labels) + 0 * torch.rand((), generator=step.generator)


def test_an_algorithms_draws_disturb_neither_the_batches_nor_dropout(prepared):
    plain = replace(PLAIN, model=Part("test_algorithms:with_dropout"))
    own = replace(plain, algorithm=Part("test_algorithms:Noisy"))
    assert torch.equal(*(Trainer(spec, prepared, CPU).run_epoch()[1] for spec in (plain, own)))


def returns_rows():
    return lambda step: F.cross_entropy(step.network(step.inputs), step.labels, reduction="none")


class ByIndex(losses.NLLLoss):
    pass


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (replace(PLAIN, algorithm=Part("test_algorithms:returns_rows")), "must return one number"),
        (replace(with_("mixup"), loss=Part("test_algorithms:ByIndex")), "takes `indices`"),
    ],
)
def test_the_trial_names_a_users_mistake(prepared, spec, cause):
    with pytest.raises(UserError, match=cause):
        try_out(spec, prepared, None)


@pytest.mark.parametrize("name", ROLE_OF)
@pytest.mark.heavy
def test_it_compiles_as_one_graph_or_is_recorded_as_plain(prepared, steady, tmp_path, name):  # noqa: F811
    spec = with_(name, replace(steady, penalty=part("MDCALoss")))
    trainer = Trainer(spec, prepared, CPU)
    batches = trainer.start_epoch()
    with NoReads():
        trainer.step(*next(batches))
    if name == "sam":
        cost = run.train(spec, prepared, tmp_path, CPU, None, Execution(compiled=True)).cost
        assert (cost.compiled, cost.reason) == (False, "this algorithm cannot be compiled")
    else:
        assert compiled_and_plain(spec, prepared, "cpu", "aot_eager") == [1, 1, 1]


def test_ema_matches_torchs(prepared):
    trainer = Trainer(with_("ema", horizon=0.25), prepared, CPU)  # 6 of the 24 steps

    def moved(average, present, count):
        return average + (present - average) / min(count + 1, 6)

    theirs = swa_utils.AveragedModel(trainer.network.model, avg_fn=moved, use_buffers=True)
    step = trainer.step
    trainer.step = lambda *batch: (step(*batch), theirs.update_parameters(trainer.network.model))[0]
    for _ in range(4):
        trainer.run_epoch()
    assert_alike(trainer.kept["weights"], theirs.module.state_dict())


def test_swa_matches_torchs_and_keeps_only_an_average(prepared):
    recipe = replace(RECIPE, epochs=5, crop=0, flip=False, batch_size=90, keep="accuracy")
    trainer = Trainer(with_("swa", replace(PLAIN, recipe=recipe), rate=0.3), prepared, CPU)
    theirs, rates = swa_utils.AveragedModel(trainer.network.model), []
    for epoch in range(5):
        _, logits = trainer.run_epoch()
        rates.append(trainer.optimizer.param_groups[0]["lr"])
        assert ("weights" in trainer.kept) == (epoch >= 3)
        if epoch >= 3:
            theirs.update_parameters(trainer.network.model)
    train, val = (
        trainer.network.prepare(torch.tensor(rows.inputs[rows.places]))
        for rows in (trainer.train.rows, trainer.val.rows)
    )
    swa_utils.update_bn([train], theirs)
    torch.testing.assert_close(logits, theirs.eval()(val), atol=1e-4, rtol=1e-3)
    assert rates == pytest.approx([0.05, 0.05, 0.015, 0.015, 0.015])


def test_warm_up_nesterov_and_clipping_match_torchs(prepared):
    recipe = replace(RECIPE, milestones=(), warmup=1.5, nesterov=True, clip=0.3)
    trainer = Trainer(replace(PLAIN, recipe=recipe), prepared, CPU)
    model, optimizer = twin_of(trainer, nesterov=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1 / 9, total_iters=8)  # 6 an epoch
    for trainer.epoch in range(2):
        for inputs, labels, indices, draws in trainer.start_epoch():
            trainer.step(inputs, labels, indices, draws)
            optimizer.zero_grad()
            F.cross_entropy(model(trainer.network.prepare(inputs, draws)), labels).backward()
            assert torch.nn.utils.clip_grad_norm_(model.parameters(), 0.3) > 0.3
            optimizer.step(), schedule.step()
    assert_alike(trainer.network.model.state_dict(), model.state_dict())


def test_members_share_their_seeds_split_and_nothing_else(prepared, tmp_path):
    first, second = (Trainer(replace(PLAIN, member=m), prepared, CPU) for m in (None, 1))
    assert np.array_equal(first.val.rows.places, second.val.rows.places)
    assert not torch.equal(*(t.network.model[0].weight for t in (first, second)))
    assert not torch.equal(*(next(t.start_epoch())[2] for t in (first, second)))
    record = run.train(replace(PLAIN, member=1), prepared, tmp_path, CPU)
    seconds = [row["seconds"] for row in json.loads((tmp_path / "history.json").read_text())]
    assert record.cost.training_seconds == pytest.approx(sum(seconds))


@pytest.mark.parametrize(
    ("classes", "totals"), [(10, [20_431, 13_996, 12_406]), (100, [19_573, 12_608, 10_847])]
)
def test_a_long_tail_has_the_published_sizes_of_cifar_lt(classes, totals):
    places = np.arange(50_000)
    rows = Rows(places, places, places % classes, places)
    found = [long_tailed(rows, list(map(str, range(classes))), f).labels for f in (10, 50, 100)]
    assert list(map(len, found)) == totals
    if classes == 10:
        assert np.bincount(found[2]).tolist() == [
            5000,
            2997,
            1796,
            1077,
            645,
            387,
            232,
            139,
            83,
            50,
        ]


def test_a_long_tail_leaves_every_class_in_every_split(prepared):
    train, val, test = (np.bincount(rows.labels) for rows in split(prepared, 0, None, 0.1, 16))
    assert (train + val).tolist() == [34, 8, 2] and val.min() == 1 and test.tolist() == [10] * 3
    with pytest.raises(UserError, match="imbalance 100 leaves 'c' fewer than 2 rows"):
        split(prepared, 0, None, 0.1, 100)


def test_a_layer_with_two_names_is_averaged_once():
    from macso.training.average import SWA

    layer = torch.nn.Linear(1, 1, bias=False)
    network = torch.nn.ModuleDict({"model": torch.nn.Sequential(layer, layer)})
    average = SWA(network, epochs=3, start=0)
    for epoch, weight in enumerate((0, 0, 9), start=1):
        torch.nn.init.constant_(layer.weight, weight)
        average.after_epoch(epoch, [])
    assert average.network["model"][1].weight.item() == pytest.approx(3)


class OnFeatures(torch.nn.Module):
    """A penalty that checks that its features are those behind its logits."""

    def forward(self, logits, labels, features):
        self.seen.append(
            torch.allclose(self.layer(features), logits, atol=0.2 if self.moved else 1e-5)
        )
        return features.square().mean()


@pytest.mark.parametrize("name", [None, *BUILT_IN["algorithm"]])
def test_a_penalty_takes_the_features_under_every_algorithm(prepared, name):
    def last_weights_and_checks(beta):
        spec = RunSpec(
            Part("macso.models.mlp:mlp", {"width": 8}),
            Recipe(epochs=1),
            Part("macso.losses.nll:NLLLoss"),
            Part("test_algorithms:OnFeatures"),
            beta,
            algorithm=name and grid("algorithm", {"name": name})[0].part,
        )
        trainer = Trainer(spec, prepared, CPU)
        layer, seen = trainer.network.model[-1], []
        vars(trainer.objective.losses[1]).update(layer=layer, seen=seen, moved=name == "sam")
        trainer.run_epoch()
        return trainer.network.model[1].weight, seen

    (plain, _), (penalised, seen) = map(last_weights_and_checks, (0, 1))
    assert seen and all(seen) and not torch.allclose(plain, penalised)
