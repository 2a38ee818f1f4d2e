"""Chooses the checks that `macso check` makes, and the checks made before a study starts."""

import shutil
import sys
from collections.abc import Iterator

from macso.checks import devices, folders, mirrors, scheduler
from macso.checks.finding import Finding
from macso.launch import gpus
from macso.launch.listing import Listing
from macso.launch.messages import NOTE
from macso.study import status
from macso.system.errors import UserError


def _asks_for_gpus(listing: Listing) -> bool:
    """Return whether any job that is still to run asks for a GPU."""
    jobs = (job for rule in listing.jobs.values() for job in rule.values())
    return any(job.resources.get("gpu") for job in jobs)


def _gpu_findings(listing: Listing, on_slurm: bool) -> list[Finding]:
    """Return whether this machine's GPUs work, or else whether the study can do without a GPU."""
    if not _asks_for_gpus(listing):
        return [Finding("ok", "No remaining job asks for a GPU.")]
    cards = gpus.visible()
    if cards or (listing.machine.device == "cuda" and not on_slurm):
        return devices.check(listing.machine, cards)[0]
    if on_slurm:
        text = "This machine has no GPU. To check a node's GPU, repeat this under `srun --gpus 1`."
        return [Finding("warning", text)]
    if warning := status.without_gpu(listing.progress):
        return [Finding("problem", f"This machine has no GPU. {warning}")]
    return [Finding("ok", "This machine has no GPU, and the study is small enough for a CPU.")]


def every_check(listing: Listing, downloads: bool) -> Iterator[Finding]:
    """Yield the findings of `macso check`. Mirrors are contacted only if `downloads` is set."""
    progress, on_slurm = listing.progress, bool(shutil.which("sbatch"))
    yield from folders.free_space(progress)
    yield from folders.locks(progress)
    if on_slurm:
        answer = scheduler.answers()
        on_slurm = answer.level == "ok"
        # A silent SLURM is only a warning, because the study may be meant for this machine alone.
        yield answer if on_slurm else Finding("warning", answer.text)
    if on_slurm:
        yield from scheduler.accepts_jobs(listing)
    yield from _gpu_findings(listing, on_slurm)
    if downloads:
        yield from mirrors.check(progress)


def before_the_jobs(listing: Listing, executor: str, same_torch: bool) -> None:
    """Make the cheap checks before a study starts. Print warnings, and raise an error at a problem.

    GPUs are tried only if the jobs run on this machine with this process's torch (`same_torch`).
    The jobs then see only the GPUs that work, so they do not repeat the warning about the others.
    """
    findings = [*folders.free_space(listing.progress), *folders.locks(listing.progress)]
    if executor == "slurm":
        findings.append(scheduler.answers())
    if executor == "local" and same_torch and _asks_for_gpus(listing):
        cards = gpus.visible()
        if cards or listing.machine.device == "cuda":
            gpu_findings, usable = devices.check(listing.machine, cards)
            findings += gpu_findings
            gpus.show_only(usable)
    for finding in findings:
        if finding.level == "warning":
            print(f"{NOTE}{finding.text}", file=sys.stderr)
    if problems := [finding.text for finding in findings if finding.level == "problem"]:
        raise UserError("\n".join(problems))
