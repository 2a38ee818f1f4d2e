"""Checks each GPU by running a real kernel on it."""

from functools import partial

from macso.checks.finding import Finding
from macso.launch import gpus
from macso.launch.gpus import Card
from macso.launch.machine import ON_THE_CPU, Machine
from macso.system.errors import UserError
from macso.system.subprocesses import in_subprocess


def _try_each(cards: list[Card]) -> tuple[dict[Card, str], dict[str, list[str]]]:
    """Return a description of each GPU that works, and the names of the others by their error."""
    from macso.training.probe import probe

    working = {}
    failing: dict[str, list[str]] = {}
    for card in cards:
        gpus.show_only([card])
        try:
            gpu = probe()
            working[card] = f"{card} runs kernels at capability {gpu.capability}, with {gpu.build}."
        except UserError as error:
            failing.setdefault(str(error), []).append(str(card))
    return working, failing


def check(machine: Machine, cards: list[Card]) -> tuple[list[Finding], list[Card]]:
    """Return the findings about some GPUs, and the GPUs that work.

    The kernels run in a subprocess, so that this process does not load torch.
    """
    # With `device: cuda`, try GPU 0 even if nvidia-smi lists none, since torch may still find it.
    working, failing = in_subprocess(partial(_try_each, cards or [Card("0")]))
    findings = [Finding("ok", text) for text in working.values()]
    for cause, names in failing.items():
        fault = f"{', '.join(names)}: {cause}"
        if working:
            findings.append(Finding("warning", f"{fault} The study uses the other GPUs."))
        elif machine.insists(cards):
            findings.append(Finding("problem", f"{fault} {ON_THE_CPU}"))
        else:
            findings.append(Finding("warning", f"{fault} This small study goes on, on the CPU."))
    return findings, list(working)
