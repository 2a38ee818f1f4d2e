"""Every use of Snakemake and its SLURM plugin that is not part of their public API.

Each function says why it is needed. Any release may rename what is used here, so pyproject.toml
limits the versions, and tests/test_snakemake_internals.py looks for each name in the real classes.
One use cannot be here: the Snakefile reads `workflow.current_basedir` to find macso itself.
"""

import logging
import os
import threading
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as slurm_plugin
from snakemake.logging import logger
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from macso.config.layers import TARGET, Layer, of_module, stack


def config_layers(workflow: Any, config: dict[str, Any]) -> list[Layer]:
    """Return the config as one layer for each file, and one for the command line's settings.

    Snakemake's public `config` has them merged. It no longer tells which file a relative path or
    a mistake belongs to. If macso is a module of another workflow, `config` is all there is.
    """
    given = workflow.config_settings
    if not workflow.modifier.is_main_snakefile() or config != given.overwrite_config:
        return of_module(config)
    return stack(os.environ.get(TARGET), list(map(Path, given.configfiles)), dict(given.config))


def module_name(workflow: Any) -> str:
    """Return the name under which another workflow uses macso as a module, or "".

    Two modules in one workflow each need their own job specs.
    """
    return workflow.modifier.namespace or ""


def is_on_a_node(workflow: Any) -> bool:
    """Return whether a cluster's job is reading the Snakefile. Such a job must not plan anew."""
    return workflow.remote_exec


def uses_conda(workflow: Any) -> bool:
    """Return whether jobs run in a conda environment, and so with another Python and torch."""
    return any("conda" in str(m).lower() for m in workflow.deployment_settings.deployment_method)


def executor_name(workflow: Any) -> str:
    """Return "local", "slurm" or another executor's name, which decides the checks at the start."""
    return workflow.executor_plugin.name


def add_log_handler(handler: logging.Handler) -> None:
    """Send Snakemake's log events to ``handler``, as they would be sent to a logger plugin.

    A real plugin would have to be a package of its own, installed and not editable. Snakemake also
    loads its plugins before it reads the Snakefile, so the Snakefile cannot register one.
    """
    logger.addHandler(handler)


def limit_scheduler_timers() -> None:
    """Make the scheduler keep one timer at most, so that it is idle while jobs run.

    In Snakemake 9.27, each pass of the scheduler sets a timer for another pass, and each job that
    ends starts one more such chain. After some hundred jobs, the passes take a whole core.
    """

    def set_timer(scheduler: Any, delay: float) -> None:
        def wake() -> None:
            scheduler.timer_set = False  # This comes first, so that the pass can set a new timer.
            scheduler._open_jobs.release()

        if not getattr(scheduler, "timer_set", False):
            scheduler.timer_set = True
            timer = threading.Timer(delay, wake)
            timer.daemon = True
            timer.start()

    JobScheduler._schedule_reevalutation = set_timer  # The misspelling is Snakemake's.


class SlurmExecutor(slurm_plugin.Executor):
    """The plugin's executor, with public names for the private parts that `slurm.py` needs."""

    @classmethod
    def install(cls) -> None:
        """Make `--executor slurm` mean this class, so that every site's profile works unchanged."""
        ExecutorPluginRegistry().get_plugin("slurm").executor = cls

    def cluster_options(self) -> list[str]:
        """Return the options with which SLURM's commands reach every cluster that has our jobs."""
        names = ",".join(self._submitted_job_clusters)
        return [f"--clusters={names}"] if names else []

    def avoid_nodes(self, nodes: list[str]) -> None:
        """Exclude nodes from later submissions. The plugin's own polling would, but is replaced."""
        self._failed_nodes.update(nodes)

    def finish_submissions(self) -> None:
        """Wait for the threads that call `sbatch`, so that no job is submitted after `scancel`."""
        self._job_submission_executor.shutdown()

    def retry(self, job: Any) -> None:
        """Use up one of a job's tries. The public way to do that would also log an error."""
        self.workflow.scheduler.error_callback(job)

    def on_refusal(self, info: SubmittedJobInfo, message: str) -> None:
        """Handle a job that `sbatch` has refused. The plugin has no public hook for that."""
        raise NotImplementedError

    def _report_job_error_threadsafe(self, job_info: SubmittedJobInfo, msg: str) -> None:
        self.on_refusal(job_info, msg)
