"""Tests the self-check, with the CPU as the GPU. Needs neither Snakemake nor pydantic."""

import os
import signal
import time
from copy import deepcopy
from dataclasses import replace
from functools import partial

import pytest
import torch
from test_training import CPU, MACSO, RECIPE, part

from macso.runs.spec import Part
from macso.training import choice, device, selfcheck
from macso.training.device import Execution
from macso.training.selfcheck import Comparison

PLAIN, FAST = Execution(), Execution(compiled=True)


def frozen_rate(trainer):
    """Imitate a CUDA graph that has captured the learning rate as a constant."""

    def step(*batch):
        trainer.optimizer.param_groups[0]["lr"].fill_(trainer.recipe.lr)
        return trainer.plain_step(*batch)

    trainer.step = step


def frozen_schedule(trainer):
    """Imitate a CUDA graph that has captured MACSO's alpha as a constant."""
    targets = trainer.objective.losses[1].gradual

    def step(*batch):
        alpha, targets.alpha = targets.alpha, torch.tensor(0.4)
        terms = trainer.plain_step(*batch)
        targets.alpha = alpha
        return terms

    trainer.step = step


def frozen_batch(trainer):
    batches = []
    trainer.step = lambda *batch: batches.append(batch) or trainer.plain_step(*batches[0])


def frozen_statistics(trainer):
    for module in trainer.network.modules():
        module.momentum = 0


def steps_twice_after_a_short_batch(trainer):
    def step(*batch):
        terms = trainer.plain_step(*batch)
        if len(batch[0]) < trainer.recipe.batch_size:
            trainer.optimizer.step()
        return terms

    trainer.step = step


def not_finite(trainer):
    trainer.forward = lambda *batch: trainer.objective(*batch) * torch.nan


@pytest.fixture
def checked(prepared, monkeypatch):
    monkeypatch.setattr(selfcheck, "TIMED_SECONDS", 0.01)

    def check(compile_step, spec=MACSO):
        monkeypatch.setattr(device, "compile_step", compile_step)
        return choice.check_in_subprocess(prepared, None, "cpu", spec, (PLAIN, FAST))

    return check


@pytest.mark.parametrize(
    "spec",
    [MACSO, replace(MACSO, loss=part("AdaFocalLoss"), recipe=replace(RECIPE, optimizer="adam"))],
)
@pytest.mark.heavy
def test_a_right_step_is_accepted_and_timed(checked, spec):
    found = checked(partial(device.compile_step, backend="aot_eager"), spec)
    assert found.fault is None and found.setup_seconds > 10 * found.candidate_seconds > 0


@pytest.mark.parametrize(
    ("wrong", "where"),
    [
        (frozen_rate, "in epoch 2"),
        (frozen_schedule, "in epoch 2"),
        (frozen_batch, "in epoch 1, the loss"),
        (frozen_statistics, "running_mean"),
        (steps_twice_after_a_short_batch, "in epoch 1"),
        (not_finite, "nan"),
    ],
)
def test_a_wrong_step_is_rejected(checked, wrong, where):
    assert where in checked(wrong).fault


@pytest.mark.parametrize(
    ("compiling", "fault"),
    [
        (lambda _: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), "its process was killed"),
        (lambda _: time.sleep(600), "it did not end within 1 second"),
    ],
)
def test_a_crash_or_a_hang_stays_in_its_process(checked, monkeypatch, compiling, fault):
    monkeypatch.setattr(choice, "TIMEOUT_SECONDS", 1 if "within" in fault else 100)
    assert checked(compiling).fault.startswith(fault)


# A run of MACSO has 4 epochs of 5 whole batches.
@pytest.mark.parametrize(
    ("formats", "compiled", "setting", "expected"),
    [
        (Comparison(None, 3, 2), Comparison(None, 2, 1, 19), "auto", "compiled, channels last"),
        (Comparison(None, 3, 2), Comparison(None, 2, 1, 21), "auto", "plain, channels last"),
        (Comparison(None, 2, 3), Comparison("wrong"), "auto", "plain, channels first"),
        (Comparison("crashed"), Comparison(None, 2, 1, 1), "auto", "compiled, channels first"),
        (Comparison(None, 0.9, 0.8), None, "auto", "plain, channels last (the run is too short"),
        (Comparison(None, 3, 2), None, True, "compiled, channels last"),
        (Comparison(None, 3, 2), None, False, "plain, channels last"),
    ],
)
def test_the_fast_path_must_agree_and_pay(prepared, formats, compiled, setting, expected):
    def check(_, executions):
        return compiled if executions[1].compiled else formats

    assert str(choice.choose(MACSO, prepared, setting, check)).startswith(expected)


def test_a_users_code_is_never_compiled(prepared):
    def check(spec, executions):
        assert all(part.built_in for part in spec.parts) and not executions[1].compiled
        return Comparison(None, 3, 2)

    own_loss = replace(MACSO, penalty=Part("own:Loss"))
    own_network = replace(MACSO, model=Part("own:network"))
    for spec, channels_last in ((own_loss, True), (own_network, False)):
        found = choice.choose(spec, prepared, True, check)
        assert (found.compiled, found.channels_last) == (False, channels_last)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_run_resumes_in_another_memory_format(prepared, optimizer):
    spec = replace(MACSO, recipe=replace(RECIPE, optimizer=optimizer, lr=0.01))
    first, second = (
        device.build_trainer(spec, prepared, CPU, None, Execution(channels_last=last))
        for last in (True, False)
    )
    first.run_epoch()
    second.load_state_dict(deepcopy(first.state_dict()))
    for trainer in (first, second):
        trainer.step(*next(trainer.start_epoch()))
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict())


@pytest.mark.gpu
def test_on_a_gpu_the_compiled_and_graphed_step_passes(prepared):
    found = selfcheck.compare(MACSO, prepared, None, torch.device("cuda"), (PLAIN, FAST))
    assert found.fault is None and found.candidate_seconds < found.reference_seconds
