"""Chooses how a GPU executes a run's steps: the fastest way that has proved itself there."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from macso.data.prepared import Prepared
from macso.runs.spec import Part, RunSpec
from macso.system.phrases import in_time
from macso.system.subprocesses import Failed, apart
from macso.training import selfcheck
from macso.training.build import splits_for
from macso.training.device import Execution, set_up
from macso.training.selfcheck import Comparison

SECONDS = 900  # after which a self-check counts as hung
QUICKEST_COMPILING = 20  # seconds: a shorter run cannot gain
Check = Callable[[RunSpec, tuple[Execution, Execution]], Comparison]


def check_apart(
    data: Prepared,
    weights: Path | None,
    device: str,
    spec: RunSpec,
    executions: tuple[Execution, Execution],
    threads: int = 1,
    sharing: int = 1,
) -> Comparison:
    """In a process of its own, whose crash or hang only rules the candidate out."""
    compare = partial(selfcheck.compare, spec, data, weights)
    try:
        return apart(lambda: compare(set_up(device, threads, sharing), executions), SECONDS)
    except Failed as failure:
        return Comparison(str(failure).strip().splitlines()[0])


def choose(spec: RunSpec, data: Prepared, compile: bool | str, check: Check) -> Execution:
    """First the memory format, and then, unless ``compile`` says, whether to compile."""
    plain = Execution(channels_last=False)
    if not spec.model.built_in:
        return plain.allowed_for(spec)
    usual = RunSpec(spec.model, spec.recipe, Part("macso.losses.nll:NLLLoss"))
    formats = check(usual, (plain, Execution(channels_last=True)))
    if not formats.fault and formats.candidate_seconds < formats.reference_seconds:
        plain = Execution(channels_last=True)
    fast = replace(plain, compiled=True).allowed_for(spec)
    if not fast.compiled:
        return fast
    if compile != "auto":
        return replace(plain, compiled=bool(compile), reason=f"compile is {compile}".lower())

    recipe = spec.recipe
    rows = len(splits_for(spec, data).train.labels)
    steps = recipe.epochs * (rows // recipe.batch_size)
    if not formats.fault and steps * formats.reference_seconds < QUICKEST_COMPILING:
        return replace(plain, reason="the run is too short to gain from compiling")
    found = check(spec, (plain, fast))
    if found.fault:
        return replace(plain, reason=f"the compiled step failed its self-check: {found.fault}")
    saved = steps * (found.reference_seconds - found.candidate_seconds)
    return replace(
        fast if saved > found.setup_seconds else plain,
        reason=f"the compiled step agrees, saves {in_time(max(saved, 0))} and takes "
        f"{in_time(found.setup_seconds)} to compile",
    )
