"""Chooses a run's memory format on a GPU, and whether to compile its step.

Each option is tried against the plain step on that same GPU (see `selfcheck.py`). It is used only
if it computes the same step, and saves time.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from macso.data.prepared import Prepared
from macso.runs.folds import splits_for
from macso.runs.spec import Part, RunSpec
from macso.system.phrases import in_time
from macso.system.subprocesses import Failed, in_subprocess
from macso.training import selfcheck
from macso.training.device import Execution, has_fixed_shapes, set_up
from macso.training.selfcheck import Comparison

TIMEOUT_SECONDS = 900  # a self-check that takes longer counts as hung
MIN_COMPILE_SECONDS = 20  # compiling takes at least this long, so a shorter run cannot gain
# Compares a reference execution with a candidate, in that order.
Check = Callable[[RunSpec, tuple[Execution, Execution]], Comparison]


def check_in_subprocess(
    data: Prepared,
    weights: Path | None,
    device: str,
    spec: RunSpec,
    executions: tuple[Execution, Execution],
    threads: int = 1,
    sharing: int = 1,
) -> Comparison:
    """Compare two executions in a subprocess, where a crash or a hang only rejects the second."""

    def compare() -> Comparison:
        return selfcheck.compare(spec, data, weights, set_up(device, threads, sharing), executions)

    try:
        return in_subprocess(compare, TIMEOUT_SECONDS)
    except Failed as failure:
        return Comparison(str(failure).strip().splitlines()[0])


def choose(spec: RunSpec, data: Prepared, compile: bool | str, check: Check) -> Execution:
    """Return the fastest execution of a run that passes ``check``.

    The memory format is chosen first. Then the compiled step is checked if ``compile`` is "auto".
    Otherwise ``compile`` itself says whether to compile.
    """
    plain = Execution(channels_last=False)
    if not (spec.model.built_in and has_fixed_shapes(spec)):
        return plain.allowed_for(spec)
    # Formats are compared under cross-entropy, so that one check serves all of a network's methods.
    baseline = RunSpec(spec.model, spec.recipe, Part("macso.losses.nll:NLLLoss"))
    formats = check(baseline, (plain, Execution(channels_last=True)))
    if not formats.fault and formats.candidate_seconds < formats.reference_seconds:
        plain = Execution(channels_last=True)
    fast = replace(plain, compiled=True).allowed_for(spec)
    if not fast.compiled:
        return fast
    if compile != "auto":
        return replace(plain, compiled=bool(compile), reason=f"compile is {compile}".lower())

    rows = len(splits_for(spec, data).train.labels)
    steps = spec.recipe.epochs * (rows // spec.recipe.batch_size)
    if not formats.fault and steps * formats.reference_seconds < MIN_COMPILE_SECONDS:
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
