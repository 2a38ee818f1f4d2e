"""Which checks are made when."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace

from macso.checks import devices, folders, mirrors, scheduler
from macso.checks.finding import Finding
from macso.launch import gpus
from macso.launch.listing import Listing
from macso.launch.watch import NOTE
from macso.study import status
from macso.system.errors import UserError


def _asks_for_gpus(listing: Listing) -> bool:
    jobs = (job for rule in listing.jobs.values() for job in rule.values())
    return any(job.resources.get("gpu") for job in jobs)


def _devices(listing: Listing, on_slurm: bool) -> list[Finding]:
    if not _asks_for_gpus(listing):
        return [Finding("ok", "No job that is left asks for a GPU.")]
    cards = gpus.visible()
    if cards or (listing.machine.device == "cuda" and not on_slurm):
        return devices.check(listing.machine, cards)[0]
    if on_slurm:
        text = "This machine has no GPU. To try a node's, repeat this under `srun --gpus 1`."
        return [Finding("warning", text)]
    if warning := status.without_gpu(listing.progress):
        return [Finding("problem", f"This machine has no GPU. {warning}")]
    return [Finding("ok", "This machine has no GPU, and the study is small enough for a CPU.")]


def every_check(listing: Listing, downloads: bool) -> Iterator[Finding]:
    progress, on_slurm = listing.progress, bool(shutil.which("sbatch"))
    yield from folders.room(progress)
    yield from folders.locks(progress)
    if on_slurm:
        answer = scheduler.answers()
        on_slurm = answer.level == "ok"
        # The study may be meant for this machine alone.
        yield answer if on_slurm else replace(answer, level="warning")
    if on_slurm:
        yield from scheduler.takes(listing)
    yield from _devices(listing, on_slurm)
    if downloads:
        yield from mirrors.check(progress)


def before_the_jobs(listing: Listing, executor: str, same_torch: bool) -> None:
    """Stops at a problem. Local jobs then see only the GPUs that work, and say no more of it."""
    findings = folders.room(listing.progress) + folders.locks(listing.progress)
    if executor == "slurm":
        findings.append(scheduler.answers())
    if executor == "local" and same_torch and _asks_for_gpus(listing):
        cards = gpus.visible()
        if cards or listing.machine.device == "cuda":
            found, usable = devices.check(listing.machine, cards)
            findings += found
            gpus.show_only(usable)
    for finding in findings:
        if finding.level == "warning":
            print(f"{NOTE}{finding.text}", file=sys.stderr)
    if problems := [finding.text for finding in findings if finding.level == "problem"]:
        raise UserError("\n".join(problems))
