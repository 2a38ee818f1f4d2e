"""A real kernel on each GPU."""

from functools import partial

from macso.checks.finding import Finding
from macso.launch import gpus
from macso.launch.gpus import Card
from macso.launch.machine import ON_THE_CPU, Machine
from macso.system.errors import UserError
from macso.system.subprocesses import apart


def _try_each(cards: list[Card]) -> list[tuple[bool, str]]:
    from macso.training.probe import probe

    results = []
    for card in cards:
        gpus.show_only([card])
        try:
            gpu = probe()
            results.append((True, f"runs kernels at capability {gpu.capability}, by {gpu.build}."))
        except UserError as fault:
            results.append((False, str(fault)))
    return results


def check(machine: Machine, cards: list[Card]) -> tuple[list[Finding], list[Card]]:
    """Also returns the cards that work. This process does not load torch."""
    tried = cards or [Card("0")]  # `device: cuda` may know of one that NVIDIA's tool does not
    results = dict(zip(tried, apart(partial(_try_each, tried)), strict=True))
    usable = [card for card, (works, _) in results.items() if works]
    findings = [Finding("ok", f"{card} {results[card][1]}") for card in usable]
    alike: dict[str, list[str]] = {}
    for card in (card for card in tried if card not in usable):
        alike.setdefault(results[card][1], []).append(str(card))
    for cause, names in alike.items():
        fault = f"{', '.join(names)}: {cause}"
        if usable:
            findings.append(Finding("warning", f"{fault} The study uses the other GPUs."))
        elif machine.insists(cards):
            findings.append(Finding("problem", f"{fault} {ON_THE_CPU}"))
        else:
            findings.append(Finding("warning", f"{fault} This small study goes on, on the CPU."))
    return findings, usable
