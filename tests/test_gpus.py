"""GPUs that work and that do not, played by a stand-in for nvidia-smi and by torch's own errors."""

import json
import os
import shutil
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from studies import ROOT, output_of

from macso.checks.study import before_the_jobs
from macso.data.prepare import prepare
from macso.launch import gpus
from macso.launch.machine import Machine
from macso.stages import selfchecks
from macso.system import locks
from macso.system.errors import UserError
from macso.training import choice, probe
from macso.training.probe import Gpu
from macso.training.selfcheck import Comparison

TWO = "0, GPU-aaa, Tesla V100, 535.54\n1, GPU-bbb, NVIDIA H100, 535.54"
OLD_DRIVER = (
    "The NVIDIA driver on your system is too old (found version 12020). Please update your GPU "
    "driver by downloading and installing a new version"
)
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nSearch for"


@pytest.fixture
def node(tmp_path_factory, monkeypatch):
    """Return a function that sets what nvidia-smi prints, and what each GPU's kernels do."""
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    for variable in (gpus.VARIABLE, "SLURM_JOB_ID"):
        monkeypatch.setenv(variable, ""), monkeypatch.delenv(variable)  # so that it is restored
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "H100")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))

    def equip(listing, *faults, status=0):
        def run_kernels(_):
            fault = faults[int(os.environ.get(gpus.VARIABLE) or 0)]
            if isinstance(fault, str):
                raise RuntimeError(fault)
            return fault and fault()

        (folder / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'\nexit {status}\n")
        (folder / "nvidia-smi").chmod(0o755)
        monkeypatch.setattr(probe, "run_kernels", run_kernels)

    return equip


@pytest.fixture
def machine(tmp_path):
    return Machine("auto", "auto", 1, tmp_path / "gpus", tmp_path / "checks", False)


def test_the_kernels_give_the_result_that_is_expected_of_them():
    assert probe.run_kernels("cpu") is None


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="needs a machine without a GPU")
def test_what_a_job_imports_leaves_its_forks_free_to_start_cuda():
    """Even `torch.cuda.is_available()` would prevent that, and the error would then differ."""
    modules = "torch._dynamo, macso.stages.selfchecks, macso.training.run, macso.models.xray"
    code = f"import {modules}; macso.training.probe.probe()"
    output = output_of([sys.executable, "-c", code], fails=True)
    assert "Install NVIDIA's driver" in output or "install a build that has it" in output


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (OLD_DRIVER, r"too old \(found version 12020\). Update NVIDIA's driver, or .* \(cu126"),
        (OLD_CARD, "on the device. This torch has no code for this GPU.*cu126"),
        ("Torch not compiled with CUDA enabled", "install a build that has it"),
        ("No CUDA GPUs are available", "Check CUDA_VISIBLE_DEVICES"),
        ("CUDA error: out of memory", "Another process fills"),
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", "one at a time"),
        ("Error 803: system has unsupported display driver / cuda driver combination", "restart"),
        (partial(os._exit, 7), "ended with status 7. See whether `nvidia-smi` works"),
        (partial(time.sleep, 600), "did not end within 1 second"),
    ],
)
def test_each_kind_of_unusable_gpu_has_its_cause_and_remedy(node, monkeypatch, fault, words):
    node(TWO, fault)
    monkeypatch.setattr(probe, "SECONDS", 1 if "within" in words else 100)
    with pytest.raises(UserError, match=f"^torch .* cannot use the GPU: .*{words}"):
        probe.probe()


@pytest.mark.parametrize(
    ("changes", "variables"),
    [
        ({"device": "cuda"}, {}),
        ({"study_needs_gpus": True}, {}),
        ({"scheduled": True}, {gpus.VARIABLE: "0"}),
        ({"scheduled": True, "asks_for_gpu": False}, {gpus.VARIABLE: "0"}),  # asked for by `gres`
        ({}, {"SLURM_JOB_ID": "1", gpus.VARIABLE: "0"}),
    ],
)
def test_an_unusable_gpu_stops_a_job_that_counts_on_it(
    node, machine, monkeypatch, changes, variables
):
    node(TWO, OLD_CARD)
    for variable in variables.items():
        monkeypatch.setenv(*variable)
    claim = replace(machine, **changes).claimed()
    with pytest.raises(UserError, match="no kernel image.*set `device: cpu`"), claim:
        pass


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, OLD_CARD),
        ({"device": "cpu", "study_needs_gpus": True}, None),
        ({"asks_for_gpu": False}, None),
        ({"asks_for_gpu": False, "scheduled": True}, None),  # other jobs have the node's GPUs
    ],
)
def test_a_job_on_the_cpu_holds_no_place_on_a_gpu(node, machine, changes, fault):
    node(TWO, fault)
    with replace(machine, **changes).claimed() as gpu:
        assert gpu is None and not list(machine.gpu_locks.glob("*"))


def test_jobs_spread_evenly_over_the_visible_gpus(node, tmp_path, monkeypatch):
    node("", status=gpus.NO_DEVICES)
    assert gpus.visible() == []
    monkeypatch.setenv(gpus.VARIABLE, "3, 5")
    visible, slots, given = gpus.visible(), [], []

    def free_one(_):
        given.append("waited")
        slots.pop(1).close()

    monkeypatch.setattr(locks, "time", SimpleNamespace(sleep=free_one))
    for _ in range(5):
        (slot := ExitStack()).enter_context(gpus.slot(visible, 2, tmp_path))
        slots.append(slot)
        given.append(os.environ[gpus.VARIABLE])
    assert given == ["3", "5", "3", "5", "waited", "5"]
    for slot in slots:
        slot.close()
    for none in ("-1", "", "NoDevFiles"):
        monkeypatch.setenv(gpus.VARIABLE, none)
        assert gpus.visible() == []


def test_a_gpu_that_is_named_by_its_uuid_keeps_that_name(node, monkeypatch):
    """CUDA may number the cards differently from nvidia-smi."""
    node(TWO)
    monkeypatch.setenv(gpus.VARIABLE, "GPU-bbb")
    assert [(card.name, card.model) for card in gpus.visible()] == [("GPU-bbb", "NVIDIA H100")]


def test_two_allocations_that_both_see_a_gpu_0_do_not_wait_for_each_other(
    node, machine, monkeypatch
):
    monkeypatch.setattr(locks, "time", SimpleNamespace(sleep=lambda _: pytest.fail("it waits")))
    with ExitStack() as places:
        for uuid in ("GPU-aaa", "GPU-bbb"):
            monkeypatch.setenv(gpus.VARIABLE, "0")
            node(f"0, {uuid}, NVIDIA H100, 580.1", None)
            assert places.enter_context(machine.claimed()).name == "H100"


def start(project):
    before_the_jobs(project.launch().listing, "local", same_torch=True)


def test_a_start_leaves_its_jobs_the_gpus_that_work(node, project, capsys):
    node(TWO, OLD_CARD, None)
    start(project)
    assert os.environ[gpus.VARIABLE] == "1"
    assert capsys.readouterr().err.startswith("Note: GPU 0 (Tesla V100, driver 535.54): torch")


@pytest.mark.parametrize(("listing", "status"), [(TWO, 0), ("Driver/library version mismatch", 18)])
def test_a_study_that_needs_gpus_stops_at_its_start(node, project, listing, status):
    node(listing, OLD_DRIVER, OLD_DRIVER, status=status)
    with pytest.raises(UserError, match="too old.*Update NVIDIA's driver"):
        start(project.configure(toy={"epochs": 10**9}))
    start(project.configure(toy={"epochs": 10**9}, device="cpu"))


def test_a_small_study_goes_on_and_says_so_once(node, project, capfd):
    node(TWO, OLD_DRIVER, OLD_DRIVER)
    assert project.run() == 2
    assert (capfd.readouterr().err + project.output).count("cannot use the GPU") == 1
    for record in project.records().values():
        cost = json.loads(record)["cost"]
        assert cost["device"].endswith("CPU") and not cost["compiled"]


def test_a_self_check_is_made_once_for_a_kind_of_step(project, machine, monkeypatch):
    def check(*arguments, **_):
        made.append(arguments[-1][1].compiled)
        if killed:
            raise KeyboardInterrupt
        return Comparison(None, 100, 1, 1)

    def made_for(gpu, loss="focal", **toy):
        project.configure({"methods": "mine"}, toy, methods={"mine": {"loss": loss}})
        progress, before = project.progress(), len(made)
        prepare(progress.sources[0])
        found = [selfchecks.execution_of(run, machine, gpu) for run in progress.left]
        return made[before:], found[-1].compiled

    made, killed, gpu = [], False, Gpu("H100", "9.0", "torch 2.14")
    monkeypatch.setattr(choice, "check_in_subprocess", check)
    assert made_for(gpu, {"name": "focal", "gamma": [1, 2]}) == ([False, True], True)
    assert made_for(gpu, lr=0.3, epochs=9) == ([], True)
    assert made_for(gpu, "brier") == ([True], True)
    for other in (replace(gpu, name="A100"), replace(gpu, build="torch 2.15")):
        assert made_for(other)[0] == [False, True]
    assert made_for(gpu, batch_size=8)[0] == made_for(gpu, model="cnn")[0] == [False, True]

    killed = True  # with its whole job, twice
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            made_for(gpu, "flsd")
    assert made_for(gpu, "flsd") == ([], False)
    assert not list(machine.self_checks.glob("*.lock"))


@pytest.mark.slow
def test_the_gpu_benchmark_needs_neither_snakemake_nor_pydantic(tmp_path):
    for absent in ("snakemake", "pydantic", "pydantic_core"):
        (tmp_path / f"{absent}.py").write_text("raise ImportError")
    command = [sys.executable, ROOT / "benchmarks/gpu.py", "--rehearse"]
    output = output_of(command, PYTHONPATH=str(tmp_path))
    assert "Self-check of resnet8: compile is false" in output and output.count("×** |") == 2


@pytest.mark.parametrize("change", [{"device": "cpu"}, {"asks_for_gpu": False}])
def test_a_job_on_the_cpu_sees_no_gpu(node, machine, change):
    node(TWO, None, None)
    with replace(machine, **change).claimed() as gpu:
        assert gpu is None and os.environ[gpus.VARIABLE] == ""
