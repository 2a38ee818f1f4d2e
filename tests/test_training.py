"""Tests the loop on the CPU, and on any GPU. Needs neither Snakemake nor pydantic."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._dynamo.utils import counters
from torch.utils._python_dispatch import TorchDispatchMode

from macso import losses, metrics
from macso.data.batches import Transform
from macso.runs.spec import Part, Recipe, RunSpec
from macso.training import build, checkpoint, run
from macso.training.device import Execution, compile_step
from macso.training.loop import Trainer

CPU = torch.device("cpu")
every_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)


def part(name, **settings):
    return Part(f"{getattr(losses, name).__module__}:{name}", settings)


RECIPE = Recipe(epochs=4, batch_size=16, milestones=(2,), crop=1, flip=True)
MACSO = RunSpec(
    Part("macso.models.cnn:cnn", {"width": 2}), RECIPE, part("FocalLoss"), part("MACSOLoss"), 2.0
)
VARIANTS = {name: part(name) for name in losses.__all__ if name.endswith("Loss")} | {
    "frozen model": part("MACSOLoss", previous="model", distance="kl")
}
every_loss = pytest.mark.parametrize("loss", VARIANTS.values(), ids=VARIANTS)


def stored_logits(folder):
    return np.load(folder / "predictions.npz")["test_logits"]


def test_augmentation_is_pad_crop_flip_and_turn():
    images = torch.randint(256, (200, 6, 6, 3), dtype=torch.uint8)
    transform = Transform([0.5, 0.4, 0.3], [0.2, 0.3, 0.4], crop=2, flip=True, turn=True)
    draws = transform.draw(200, torch.Generator().manual_seed(0))
    assert [len(column.unique()) for column in draws.T] == [5, 5, 2, 4]
    for image, draw, found in zip(images, draws.tolist(), transform(images, draws), strict=True):
        down, right, flipped, turns = draw
        expected = np.pad(image, [(2, 2), (2, 2), (0, 0)])[down : down + 6, right : right + 6]
        expected = np.rot90(expected[:, ::-1] if flipped else expected, turns)
        expected = (expected / 255 - [0.5, 0.4, 0.3]) / [0.2, 0.3, 0.4]
        np.testing.assert_allclose(found.permute(1, 2, 0), expected, atol=1e-5)


@pytest.mark.parametrize("schedule", ["step", "cosine"])
def test_schedules_match_torchs(schedule):
    recipe = Recipe(epochs=8, milestones=(4, 6), schedule=schedule)
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], recipe.lr)
    kinds = torch.optim.lr_scheduler
    theirs = (
        kinds.MultiStepLR(optimizer, [4, 6])
        if schedule == "step"
        else kinds.CosineAnnealingLR(optimizer, 8)
    )
    for epoch in range(8):
        assert build.learning_rate(recipe, epoch) == pytest.approx(theirs.get_last_lr()[0])
        optimizer.step()
        theirs.step()


@pytest.mark.parametrize("kind", ["SGD", "Adam", "AdamW"])
def test_steps_match_a_textbook_loop(prepared, kind):
    recipe = replace(RECIPE, optimizer=kind.lower(), lr=0.01, weight_decay=0.1)
    ours, theirs = (Trainer(replace(MACSO, recipe=recipe), prepared, CPU) for _ in "12")
    model = theirs.network.model.to(memory_format=torch.contiguous_format)
    options = {"momentum": 0.9} if kind == "SGD" else {}
    optimizer = getattr(torch.optim, kind)(model.parameters(), 0.01, weight_decay=0.1, **options)
    penalty = losses.MACSOLoss(90, 3, 4)
    for inputs, labels, indices, draws in ours.start_epoch():
        ours.step(inputs, labels, indices, draws)
        logits = model(theirs.network.transform(inputs, draws).contiguous())
        optimizer.zero_grad()
        (losses.FocalLoss()(logits, labels) + 2 * penalty(logits, labels, indices)).backward()
        optimizer.step()
    torch.testing.assert_close(
        ours.network.model.state_dict(), model.state_dict(), atol=1e-3, rtol=0
    )


def test_a_seed_pairs_the_methods(prepared):
    def first_step(training):
        trainer = Trainer(training, prepared, CPU)
        inputs, _, _, draws = next(trainer.start_epoch())
        return trainer.network(inputs, draws)

    plain = replace(MACSO, loss=part("NLLLoss"), penalty=None)
    assert torch.equal(first_step(MACSO), first_step(plain))
    assert not torch.equal(first_step(MACSO), first_step(replace(MACSO, seed=1)))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_most_accurate_epoch_is_kept(prepared, tmp_path, precision):
    recipe = replace(
        RECIPE,
        epochs=12,
        milestones=(),
        crop=0,
        precision=precision,
        val_share=0.3,
        keep="accuracy",
    )
    record = run.train(replace(MACSO, recipe=recipe), prepared, tmp_path, CPU)
    accuracies = [
        row["val_accuracy"] for row in json.loads((tmp_path / "history.json").read_text())
    ]
    stored = np.load(tmp_path / "predictions.npz")
    assert record.epoch == np.argmax(accuracies) + 1
    assert (stored["val_logits"].argmax(1) == stored["val_labels"]).mean() == max(accuracies) > 0.5
    assert stored["test_logits"].dtype == np.float32
    assert not list(tmp_path.glob("*.pt"))


@pytest.mark.parametrize("keep", ["last", "nll", "scaled-nll"])
def test_the_other_epochs_to_keep(prepared, keep):
    recipe = replace(RECIPE, epochs=12, milestones=(), crop=0, lr=0.2, val_share=0.5, keep=keep)
    trainer = Trainer(replace(MACSO, recipe=recipe), prepared, CPU)
    temperatures = np.geomspace(0.01, 100, 300) if keep == "scaled-nll" else [1]
    labels = trainer.val.rows.labels
    logits, losses, kept = [], [], []
    for epoch in range(12):
        logits.append(trainer.run_epoch()[1])
        losses.append(min(metrics.nll_from_logits(logits[-1] / t, labels) for t in temperatures))
        kept.append(epoch if keep == "last" else np.argmin(losses))
        assert torch.equal(trainer.kept_logits()[0], logits[kept[-1]])
    assert (kept == list(range(12))) == (keep == "last")


def test_divergence_is_recorded(prepared, tmp_path):
    record = run.train(replace(MACSO, recipe=replace(RECIPE, lr=1e20)), prepared, tmp_path, CPU)
    assert (record.status, record.val_nll) == ("diverged", None)


class NoReads(TorchDispatchMode):
    """Fails on any operation that would make the host wait for a value from a GPU."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        reads = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        by_integers = operation is torch.ops.aten.index.Tensor and args[1][0].dtype != torch.bool
        assert by_integers or not reads & set(operation.tags), f"{operation} reads the device"
        return operation(*args, **kwargs or {})


@every_loss
def test_a_step_never_reads_the_device(prepared, loss):
    trainer = Trainer(replace(MACSO, penalty=loss), prepared, CPU)
    with NoReads():
        terms = [trainer.step(*batch) for batch in trainer.start_epoch()]
        with pytest.raises(AssertionError, match="reads the device"):
            terms[0][0].item()


@pytest.mark.gpu
@every_loss
def test_a_step_never_waits_for_the_gpu(prepared, loss):
    trainer = Trainer(replace(MACSO, penalty=loss), prepared, torch.device("cuda"))
    batches = trainer.start_epoch()
    torch.cuda.set_sync_debug_mode("error")
    try:
        terms = [trainer.step(*batch) for batch in batches]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(terms).isfinite().all()


def compiled_and_plain(training, prepared, device, backend):
    """Assert that both steps give the same losses. Return the graph count after each epoch."""
    compiled = Trainer(training, prepared, torch.device(device), capturable=True)
    plain = Trainer(training, prepared, torch.device(device))
    compile_step(compiled, backend)
    graphs = []
    for _ in range(3):  # the learning rate and alpha both change
        assert compiled.run_epoch()[0] == pytest.approx(plain.run_epoch()[0], rel=5e-3, abs=1e-5)
        graphs.append(counters["stats"]["unique_graphs"])
    return graphs


@pytest.fixture
def steady():
    """Return a spec whose batches all have one size, and clear all that has been compiled."""
    torch.compiler.reset()
    counters.clear()
    model = Part("macso.models.mlp:mlp", {"width": 8, "depth": 1})
    return replace(MACSO, model=model, recipe=replace(RECIPE, batch_size=15, lr=0.01))


@every_device
@every_loss
@pytest.mark.heavy
def test_the_step_compiles_once_and_gives_the_plain_values(prepared, steady, device, loss):
    backend = "inductor" if device == "cuda" else "aot_eager"  # inductor on a CPU takes minutes
    assert compiled_and_plain(replace(steady, penalty=loss), prepared, device, backend) == [1, 1, 1]


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["Mixup", "RegMixup", "CutMix", "EMA", "SWA"])
def test_a_graph_replays_an_algorithm_or_an_average(prepared, steady, name):
    if name.isupper():
        training = replace(steady, average=Part(f"macso.training.average:{name}"))
    else:
        algorithm = Part(f"macso.training.algorithms.{name.lower()}:{name}")
        training = replace(steady, algorithm=algorithm, penalty=part("MDCALoss"))
    assert compiled_and_plain(training, prepared, "cuda", "inductor") == [1, 1, 1]


def test_grid_values_share_one_graph(prepared, steady):
    other = replace(
        steady, loss=part("FocalLoss", gamma=3), penalty=part("MACSOLoss", alpha_max=0.2)
    )
    compiled_and_plain(steady, prepared, "cpu", "aot_eager")
    assert compiled_and_plain(replace(other, beta=5.0), prepared, "cpu", "aot_eager") == [1, 1, 1]


@pytest.mark.slow
def test_inductor_gives_the_plain_values(prepared, steady):
    assert compiled_and_plain(steady, prepared, "cpu", "inductor") == [1, 1, 1]


RESUMED = {
    "table": MACSO,
    "frozen model": replace(MACSO, penalty=VARIANTS["frozen model"]),
    "adafocal and adam": replace(
        MACSO, loss=part("AdaFocalLoss"), recipe=replace(RECIPE, optimizer="adam", lr=0.01)
    ),
}


@pytest.mark.parametrize(
    ("device", "compiled"),
    [("cpu", False), *(pytest.param("cuda", c, marks=pytest.mark.gpu) for c in (False, True))],
)
@pytest.mark.parametrize("training", RESUMED.values(), ids=RESUMED)
@pytest.mark.parametrize("damage", ["none", "cut", "flipped"])
@pytest.mark.heavy
def test_resuming_changes_nothing(
    prepared, tmp_path, monkeypatch, training, damage, device, compiled
):
    def train(folder):
        run.train(
            training, prepared, tmp_path / folder, torch.device(device), None, Execution(compiled)
        )
        return np.load(tmp_path / folder / "predictions.npz")["test_logits"], [
            row["loss"] for row in json.loads((tmp_path / folder / "history.json").read_text())
        ]

    monkeypatch.setattr(run, "SECONDS_BETWEEN_CHECKPOINTS", 0)

    def save_then_stop(folder, state, save=checkpoint.save):
        save(folder, state)
        if state["trainer"]["epoch"] == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "save", save_then_stop)
        train("stopped")
    content = (last := tmp_path / "stopped/checkpoint.pt").read_bytes()
    middle = len(content) // 2
    flipped = content[:middle] + bytes(200 * [7]) + content[middle + 200 :]
    last.write_bytes({"none": content, "cut": content[:middle], "flipped": flipped}[damage])
    assert checkpoint.load(last.parent)["trainer"]["epoch"] == (2 if damage == "none" else 1)
    for resumed, alone in zip(train("stopped"), train("alone"), strict=True):
        np.testing.assert_allclose(resumed, alone, rtol=0, atol=0 if device == "cpu" else 0.05)


def test_a_checkpoint_of_the_first_release_resumes(prepared, tmp_path):
    """That release called the merit `accuracy`, and MACSO's targets had two buffers fewer."""
    spec = replace(MACSO, recipe=replace(RECIPE, keep="accuracy"))
    trainer = Trainer(spec, prepared, CPU)
    trainer.run_epoch()
    state = trainer.state_dict()
    state["best"]["accuracy"] = state["best"].pop("merit")
    del state["objective"]["losses.1.gradual.earlier"], state["objective"]["losses.1.gradual.epoch"]
    checkpoint.save(tmp_path / "resumed", {"trainer": state, "history": []})
    for folder in ("resumed", "alone"):
        run.train(spec, prepared, tmp_path / folder, CPU)
    resumed, alone = (
        [row["penalty"] for row in json.loads((tmp_path / folder / "history.json").read_text())]
        for folder in ("resumed", "alone")
    )
    assert resumed == alone[1:]
    assert np.array_equal(stored_logits(tmp_path / "resumed"), stored_logits(tmp_path / "alone"))


# Trains each of KILLED_RUNS in forked processes, which are killed at "function:number of the call".
KILLED = """
import os, pathlib, pkgutil, scipy.special, signal, sys, torch
from test_training import CPU, KILLED_RUNS, run
from macso.data.prepared import Prepared

def kill_at(target, call):
    owner, _, name = target.rpartition(".")
    owner, calls = pkgutil.resolve_name(owner), []
    real = getattr(owner, name)
    def deadly(*args, **kwargs):
        calls.append(None)
        if len(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*args, **kwargs)
    setattr(owner, name, deadly)

run.SECONDS_BETWEEN_CHECKPOINTS = 0
data, folder = Prepared.open(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2])
for name, (spec, points) in KILLED_RUNS.items():
    for point in [*points, "end", "alone"]:
        if not os.fork():
            if ":" in point:
                kill_at(point.split(":")[0], int(point.split(":")[1]))
            run.train(spec, data, folder / name / ("alone" if point == "alone" else "killed"), CPU)
            os._exit(0)
        print("exit", os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
EVERYWHERE = [
    "torch.optim.SGD.zero_grad:9",  # in the second epoch
    "os.fsync:1",  # while a checkpoint is written
    "pathlib.Path.replace:2",  # between its two renames
    "safetensors.torch.save:1",  # after the last epoch
    "macso.training.record.describe:1",  # before the record is written
]
IN_THE_LAST_EPOCH = ["torch.optim.SGD.zero_grad:20"]
ALGORITHMS = {"mixup": "Mixup", "regmixup": "RegMixup", "cutmix": "CutMix", "sam": "SAM"}
OTHER_METHODS = {
    **{
        name: {"algorithm": Part(f"macso.training.algorithms.{name}:{kind}"), "penalty": None}
        for name, kind in ALGORITHMS.items()
    },
    **{name: {"average": Part(f"macso.training.average:{name}")} for name in ("EMA", "SWA")},
    "crl": {"penalty": part("CRLLoss"), "loss": part("LogitNormLoss")},
    "cals": {"penalty": part("CALSLoss", margin=0.5), "beta": 0.1},
    "confidence": {"penalty": part("ConfidencePenaltyLoss"), "member": 1},
    "recipe": {"recipe": replace(RECIPE, warmup=3.5, nesterov=True, clip=0.5)},
}
KILLED_RUNS = {"macso": (MACSO, EVERYWHERE)} | {
    name: (replace(MACSO, **changes), IN_THE_LAST_EPOCH) for name, changes in OTHER_METHODS.items()
}


def test_sigkill_changes_no_bit(prepared, tmp_path):
    command = [sys.executable, "-c", KILLED, prepared.folder, tmp_path]
    path = os.pathsep.join(map(str, Path(__file__).parents[:2]))
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, text=True)
    exits = [int(line.split()[1]) for line in output.splitlines() if line.startswith("exit")]
    ends = ([-signal.SIGKILL] * len(points) + [0, 0] for _, points in KILLED_RUNS.values())
    assert exits == [code for codes in ends for code in codes]
    for name in KILLED_RUNS:
        killed, alone = tmp_path / name / "killed", tmp_path / name / "alone"
        assert np.array_equal(stored_logits(killed), stored_logits(alone)), name
        assert len(list(killed.iterdir())) == len(list(alone.iterdir()))
    assert output.count("after epoch 3") >= len(OTHER_METHODS)
