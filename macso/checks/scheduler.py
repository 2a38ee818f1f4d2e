"""Checks that SLURM answers, and that it would accept the study's jobs."""

import subprocess
from collections.abc import Iterator

from macso.checks.finding import Finding
from macso.launch.listing import Listing
from macso.system.phrases import listed

TIMEOUT_SECONDS = 30
REMEDY = (
    "Change the data set's `resources`, or name an account and a partition in the profile. To "
    "check with that account and partition, set SBATCH_ACCOUNT and SBATCH_PARTITION."
)


def _run(*command: str) -> tuple[bool, str]:
    """Return whether a command succeeds, and its output or its error on one line."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    output = done.stderr if done.returncode else done.stdout
    return done.returncode == 0, " ".join(output.split())


def answers() -> Finding:
    """Return whether SLURM answers when it is asked for its partitions."""
    works, output = _run("sinfo", "-h", "-o", "%P")
    if works:
        return Finding("ok", f"SLURM answers, with the partitions {listed(output.split() or '-')}.")
    text = f"SLURM does not answer ({output}). Start on a login node, or without --profile."
    return Finding("problem", text)


def accepts_jobs(listing: Listing) -> Iterator[Finding]:
    """Yield whether SLURM would accept the longest job of each size. Nothing is submitted."""
    longest: dict[tuple[int, int, int], int] = {}
    for rule in ("train", "train_winner", "shift"):
        for needs in (job.resources for job in listing.jobs[rule].values() if job.inputs):
            size = needs["gpu"], needs["threads"], needs["mem_mb"]
            longest[size] = max(longest.get(size, 0), needs["runtime"])
    for (gpus, threads, megabytes), minutes in longest.items():
        options = [f"--cpus-per-task={threads}", f"--mem={megabytes}", f"--time={minutes}"]
        options += [f"--gpus={gpus}"] if gpus else []
        works, output = _run("sbatch", "--test-only", *options, "--wrap=true")
        job = f"a job with {' '.join(options)}"
        if works:
            yield Finding("ok", f"SLURM would take {job}.")
        else:
            yield Finding("warning", f"SLURM would refuse {job} ({output}). {REMEDY}")
