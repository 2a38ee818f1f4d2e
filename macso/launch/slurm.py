"""Snakemake's SLURM executor, changed to see the end of every job and to wait for a full queue.

The plugin (version 2.8) waits for ever on a job that was cancelled or preempted, and on every job
if the cluster has no accounting. Under a limit on queued jobs, it uses up a job's retries within a
second. The Snakefile installs this subclass in its place.
"""

import subprocess
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from macso.launch.messages import NOTE
from macso.launch.snakemake_internals import SlurmExecutor
from macso.system.errors import text_of
from macso.system.files import write_text
from macso.system.phrases import in_time

# Our state for a job that neither `squeue` nor `sacct` knows. Its outputs show whether it worked.
FORGOTTEN = "FORGOTTEN"
AGAIN = "Start again, and its runs go on from their last epoch."
RAISE = (
    "Raise `{0}`: in the data set's `resources` for a job that trains or scores shifted sets, and "
    "else with `--set-resources RULE:{0}=VALUE`."
)
FAILURES = {
    "CANCELLED": f"was cancelled. {AGAIN}",
    "TIMEOUT": f"ran out of time. {RAISE.format('runtime')} {AGAIN}",
    "DEADLINE": f"missed its deadline. {AGAIN}",
    "OUT_OF_MEMORY": f"ran out of memory. {RAISE.format('mem_mb')} {AGAIN}",
    "NODE_FAIL": f"lost its node. {AGAIN}",
    "BOOT_FAIL": f"lost its node. {AGAIN}",
    "FAILED": "failed.",
}
# A refusal with one of these texts is temporary. The user must fix others, such as a bad partition.
TEMPORARY = ("SubmitJob", "temporarily", "Socket timed out", "Unable to contact slurm controller")
SACCT = ("sacct", "--allocations", "--parsable2", "--noheader")
PATIENCE = 6 * 3600  # seconds for which SLURM may refuse all jobs, or answer no question
ACCOUNTING_LAG = 600  # seconds for which `sacct` may still call a job running after it has ended


def _output(*command: str) -> str | None:
    """Return what a command prints, or None if it fails."""
    try:
        found = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return None
    return found.stdout


def _states(*command: str) -> dict[str, str] | None:
    """Return the state of each job that a command lists, or None if the command fails."""
    if (output := _output(*command)) is None:
        return None
    # `sacct` may add to a state, as in `CANCELLED by 1000` or `CANCELLED+`.
    rows = (line.replace("|", " ").split() for line in output.splitlines())
    return {row[0]: row[1].rstrip("+") for row in rows if len(row) > 1}


class Executor(SlurmExecutor):
    """Submits jobs as the plugin does, but follows and cancels them itself."""

    def __init__(self, workflow: Any, logger: Any) -> None:
        self.held: list[Any] = []  # jobs that wait for room in the queue
        self.refusal, self.notes, self.stopping = "", set[str](), False
        self.stuck_since = time.monotonic()
        self.missed_since: dict[str, float] = {}  # when each job was first not in the queue
        super().__init__(workflow, logger)

    def states_of(self, ids: list[str]) -> dict[str, str] | None:
        """Return the state of each job, or None if SLURM does not answer.

        `squeue` is up to date, but soon forgets a job that has ended. `sacct` is asked for those.
        """
        options = "--all", "--array", "--states=all", "--noheader", "--format=%i|%T"
        clusters = self.cluster_options()
        queue = _states("squeue", *options, f"--name={self.run_uuid}", *clusters)
        if not (missing := [job for job in ids if job not in (queue or {})]):
            return queue
        accounts = _states(*SACCT, "--format=JobID,State", "--jobs", ",".join(missing), *clusters)
        if queue is None:
            return accounts
        for job in missing:
            missed = time.monotonic() - self.missed_since.setdefault(job, time.monotonic())
            state = (accounts or {}).get(job, FORGOTTEN)
            queue[job] = state if missed < ACCOUNTING_LAG else FORGOTTEN
        return queue

    def _note(self, text: str) -> None:
        """Tell the user something, once in a workflow."""
        if text not in self.notes:
            self.notes.add(text)
            self.logger.warning(f"{NOTE}{text}")

    def run_job(self, job: Any) -> None:
        """Submit a job, unless earlier jobs are still waiting for room in the queue."""
        if self.held or self.stopping:
            self.held.append(job)
        else:
            super().run_job(job)

    def cancel(self) -> None:
        """Cancel all jobs by name. The plugin's list lacks the jobs being submitted or polled."""
        self.stopping = True
        self.finish_submissions()
        _output("scancel", f"--name={self.run_uuid}", *self.cluster_options())
        self.shutdown()

    def on_refusal(self, info: SubmittedJobInfo, message: str) -> None:
        """Hold back a job that `sbatch` has refused for now, or fail it if the refusal is final."""
        self.refusal = " ".join(message.partition("sbatch call:")[0].split())
        if any(words in self.refusal for words in TEMPORARY):
            self.held.insert(0, info.job)
            self._note("SLURM takes no more jobs for now. The others wait until it has room.")
        else:
            self._fail(info, f"SLURM refused a job. {self.refusal}")

    def _submit_held(self) -> None:
        """Submit the held jobs in order, until SLURM refuses one again."""
        while self.held and not self.stopping:
            job = self.held.pop(0)
            super().run_job(job)
            if job in self.held:
                return

    def _fail(self, info: SubmittedJobInfo, cause: str) -> None:
        """Retry a job. After its last try, report an error and end its log with the cause."""
        job: Any = info.job
        if job.attempt <= job.restart_times:
            self.logger.info(cause)
            self.retry(job)
            return
        for log in map(Path, job.log):
            text = text_of(log)
            if "\nError: " not in f"\n{text}":
                write_text(log, f"{text}\nError: {cause}\n")
        self.report_job_error(info, msg=cause)

    def _nodes_of(self, job: str) -> list[str]:
        """Return the nodes that a job ran on. `sacct` prints `None assigned` if there were none."""
        output = _output(*SACCT, "--format=NodeList", "--jobs", job, *self.cluster_options()) or ""
        return [line for line in map(str.strip, output.splitlines()) if line and " " not in line]

    def _settle(self, info: SubmittedJobInfo, state: str) -> bool:
        """Act on a job's state, and return whether the job has ended."""
        job, log = str(info.external_jobid), (info.aux or {})["slurm_logfile"]
        if state in ("COMPLETED", FORGOTTEN):
            self.report_job_success(info)  # Snakemake still fails it if outputs are missing.
            if state == "COMPLETED" and not self.workflow.executor_settings.keep_successful_logs:
                log.unlink(missing_ok=True)
        elif state == "PREEMPTED":  # This is not the job's fault, so it costs no retry.
            _output("scancel", job, *self.cluster_options())  # Otherwise SLURM may requeue it too.
            self._note("SLURM preempted a job. Such jobs are submitted again, and resume.")
            self.held.append(info.job)
        elif state in FAILURES:
            if state in ("NODE_FAIL", "BOOT_FAIL"):
                self.avoid_nodes(self._nodes_of(job))
            if state != "FAILED":
                self._note(f"A job ended as {state}. It resumes while it has retries left.")
            self._fail(info, f"a job on SLURM {FAILURES[state]} See {log}")
        else:
            return False
        return True

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        """Yield the jobs that have not ended, and submit held jobs. Snakemake polls this."""
        if self.stopping:
            return
        ids = [str(info.external_jobid) for info in active_jobs]
        states = self.states_of(ids) if ids else {}
        for job, info in zip(ids, active_jobs, strict=True):
            if not self._settle(info, (states or {}).get(job, "PENDING")):
                yield info
        if states is not None and (active_jobs or not self.held):
            self.stuck_since = time.monotonic()
        elif time.monotonic() - self.stuck_since > PATIENCE:
            cause = "has not answered" if states is None else f"has taken no job ({self.refusal})"
            raise WorkflowError(f"Error: for {in_time(PATIENCE)}, SLURM {cause}. {AGAIN}")
        self._submit_held()
