"""Snakemake's SLURM executor, made to see the end of every job, and to wait for a full queue.

The plugin (version 2.8) waits for ever on a job that was cancelled or preempted, or on any job
where there is no accounting. And a limit on queued jobs uses up a job's retries within a second.
"""

import subprocess
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from macso.launch.watch import NOTE
from macso.system.files import write_text
from macso.system.phrases import in_time

FORGOTTEN = "FORGOTTEN"  # by the controller, and not accounted for: its outputs will tell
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
# Words of the refusals that pass. Others, such as an unknown partition, are the user's to mend.
PASSING = (
    "SubmitJob",
    "temporarily",
    "Socket timed out",
    "Unable to contact slurm controller",
)
PATIENCE = 6 * 3600  # seconds for which SLURM may refuse all jobs, or answer no question
ACCOUNTING_LAG = 600  # seconds, after which a job that only the accounts call running has ended


def _output(*command: str) -> str | None:
    try:
        found = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return None
    return found.stdout


def _states(*command: str) -> dict[str, str] | None:
    """By job. `sacct` adds who did it, as in `CANCELLED by 1000`."""
    if (output := _output(*command)) is None:
        return None
    rows = (line.replace("|", " ").split() for line in output.splitlines())
    return {row[0]: row[1].rstrip("+") for row in rows if len(row) > 1}


class Executor(plugin.Executor):
    def __init__(self, workflow: Any, logger: Any) -> None:
        self.held: list[Any] = []  # jobs that wait for room in the queue
        self.refusal, self.said, self.stopping = "", set[str](), False
        self.stuck_since = time.monotonic()
        self.missed_since: dict[str, float] = {}  # by job that has left the queue
        super().__init__(workflow, logger)

    @property
    def _clusters(self) -> list[str]:
        names = ",".join(self._submitted_job_clusters)
        return [f"--clusters={names}"] if names else []

    def states_of(self, ids: list[str]) -> dict[str, str] | None:
        """The controller knows best, but soon forgets an ended job. None if nothing answers."""
        listing = "--all", "--array", "--states=all", "--noheader", "--format=%i|%T"
        queue = _states("squeue", *listing, f"--name={self.run_uuid}", *self._clusters)
        if not (missing := [job for job in ids if job not in (queue or {})]):
            return queue
        listing = "--allocations", "--parsable2", "--noheader", "--format=JobID,State", "--jobs"
        accounts = _states("sacct", *listing, ",".join(missing), *self._clusters)
        if queue is None:
            return accounts
        for job in missing:
            missed = time.monotonic() - self.missed_since.setdefault(job, time.monotonic())
            queue[job] = (
                (accounts or {}).get(job, FORGOTTEN) if missed < ACCOUNTING_LAG else FORGOTTEN
            )
        return queue

    def _note(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self.logger.warning(f"{NOTE}{text}")

    def run_job(self, job: Any) -> None:
        if self.held or self.stopping:
            self.held.append(job)
        else:
            super().run_job(job)

    def cancel(self) -> None:
        """By name, since the plugin's list lacks jobs that are being submitted or looked at."""
        self.stopping = True
        self._job_submission_executor.shutdown()
        _output("scancel", f"--name={self.run_uuid}", *self._clusters)
        self.shutdown()

    def _report_job_error_threadsafe(self, job_info: SubmittedJobInfo, msg: str) -> None:
        """The plugin calls this when `sbatch` has refused a job."""
        self.refusal = " ".join(msg.partition("sbatch call:")[0].split())
        if any(words in self.refusal for words in PASSING):
            self.held.insert(0, job_info.job)
            self._note("SLURM takes no more jobs for now. The rest wait, and go in as it does.")
        else:
            self._fail(job_info, f"SLURM refused a job. {self.refusal}")

    def _submit_held(self) -> None:
        while self.held and not self.stopping:
            job = self.held.pop(0)
            super().run_job(job)
            if job in self.held:
                return

    def _fail(self, info: SubmittedJobInfo, cause: str) -> None:
        """Only a job's last try is an error. Its log then ends with the cause."""
        job: Any = info.job
        if job.attempt <= job.restart_times:
            self.logger.info(cause)
            self.workflow.scheduler.error_callback(job)
            return
        for log in map(Path, job.log):
            text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
            if "\nError: " not in f"\n{text}":
                write_text(log, f"{text}\nError: {cause}\n")
        self.report_job_error(info, msg=cause)

    def _avoid_node_of(self, job: str) -> None:
        """The plugin excludes the nodes in this set from all later submissions."""
        listing = "--allocations", "--parsable2", "--noheader", "--format=NodeList", "--jobs"
        nodes = (_output("sacct", *listing, job, *self._clusters) or "").splitlines()
        self._failed_nodes.update(
            node for node in map(str.strip, nodes) if node and " " not in node
        )

    def _settle(self, info: SubmittedJobInfo, state: str) -> bool:
        """Returns whether the job has ended."""
        log = (info.aux or {})["slurm_logfile"]
        if state in ("COMPLETED", FORGOTTEN):
            self.report_job_success(info)  # Snakemake fails a job whose outputs are missing
            if state == "COMPLETED" and not self.workflow.executor_settings.keep_successful_logs:
                log.unlink(missing_ok=True)
        elif state == "PREEMPTED":  # through no fault of its own, so it costs no retry
            _output("scancel", str(info.external_jobid), *self._clusters)  # lest it be requeued too
            self._note("SLURM preempted a job. Such jobs are submitted again, and resume.")
            self.held.append(info.job)
        elif state in FAILURES:
            if state in ("NODE_FAIL", "BOOT_FAIL"):
                self._avoid_node_of(str(info.external_jobid))
            if state != "FAILED":
                self._note(f"A job ended as {state}. It resumes while it has retries left.")
            self._fail(info, f"a job on SLURM {FAILURES[state]} See {log}")
        else:
            return False
        return True

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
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
            raise plugin.WorkflowError(f"Error: for {in_time(PATIENCE)}, SLURM {cause}. {AGAIN}")
        self._submit_held()


def install() -> None:
    """`--executor slurm` then means this one."""
    ExecutorPluginRegistry().get_plugin("slurm").executor = Executor
