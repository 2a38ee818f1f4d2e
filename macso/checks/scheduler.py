"""Whether SLURM answers, and would take the study's jobs."""

import subprocess

from macso.checks.finding import Finding
from macso.launch.listing import Listing
from macso.system.phrases import listed

SECONDS = 30


def _ask(*command: str) -> tuple[bool, str]:
    try:
        found = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return not found.returncode, " ".join(
        (found.stderr if found.returncode else found.stdout).split()
    )


def answers() -> Finding:
    works, output = _ask("sinfo", "-h", "-o", "%P")
    if works:
        return Finding("ok", f"SLURM answers, with the partitions {listed(output.split() or '-')}.")
    text = f"SLURM does not answer ({output}). Start on a login node, or without --profile."
    return Finding("problem", text)


def takes(listing: Listing) -> list[Finding]:
    """The longest job of each size, in a test that submits nothing."""
    longest: dict[tuple[int, int, int], int] = {}
    for rule in ("train", "train_winner", "shift"):
        for needs in (job.resources for job in listing.jobs[rule].values() if job.inputs):
            size = needs["gpu"], needs["threads"], needs["mem_mb"]
            longest[size] = max(longest.get(size, 0), needs["runtime"])
    findings = []
    for (gpus, threads, megabytes), minutes in longest.items():
        options = [f"--cpus-per-task={threads}", f"--mem={megabytes}", f"--time={minutes}"]
        options += [f"--gpus={gpus}"] if gpus else []
        works, output = _ask("sbatch", "--test-only", *options, "--wrap=true")
        job = f"a job with {' '.join(options)}"
        if works:
            findings.append(Finding("ok", f"SLURM would take {job}."))
        else:
            remedy = (
                "Change the data set's `resources`, or name an account and a partition in the "
                "profile; to check with those, set SBATCH_ACCOUNT and SBATCH_PARTITION."
            )
            findings.append(Finding("warning", f"SLURM would refuse {job} ({output}). {remedy}"))
    return findings
