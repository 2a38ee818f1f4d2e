"""The installed Snakemake still has the private names that macso relies on."""

import inspect
import re
import sys
import tomllib

import pytest
import snakemake_executor_plugin_slurm as plugin
from packaging.requirements import Requirement
from snakemake.api import Workflow
from snakemake.jobs import Job
from snakemake.modules import WorkflowModifier
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake.settings.types import ConfigSettings, DeploymentSettings
from snakemake_interface_executor_plugins.registry.plugin import Plugin
from studies import ROOT, output_of

from macso.launch import snakemake_internals

RELIED_ON = {
    Workflow: "config_settings modifier remote_exec deployment_settings executor_plugin scheduler "
    "executor_settings current_basedir",
    WorkflowModifier: "is_main_snakefile namespace",
    ConfigSettings: "overwrite_config configfiles config",
    DeploymentSettings: "deployment_method",
    JobScheduler: "_schedule_reevalutation _open_jobs error_callback",
    Job: "attempt restart_times log",
    Plugin: "name executor",
    plugin.Executor: "_submitted_job_clusters _failed_nodes _job_submission_executor "
    "_report_job_error_threadsafe run_uuid",
    plugin.ExecutorSettings: "keep_successful_logs",
}
SNAKEFILE = """
import threading
from macso.launch.snakemake_internals import limit_scheduler_timers

limit_scheduler_timers()

rule all:
    input: expand("{n}.txt", n=range(12))

rule one:
    output: "{n}.txt"
    shell: "touch {output}"

onsuccess:
    timers = [t for t in threading.enumerate() if isinstance(t, threading.Timer)]
    print("timers:", sum(not timer.finished.is_set() for timer in timers))
"""


def test_the_scheduler_keeps_one_timer_and_a_rate_limit_still_lifts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    command = [sys.executable, "-m", "snakemake", "--cores", "1", "--scheduler", "greedy"]
    output = output_of([*command, "--max-jobs-per-timespan", "8/1s"], PYTHONPATH=str(ROOT))
    assert len(list(tmp_path.glob("*.txt"))) == 12
    assert int(output.partition("timers:")[2].split()[0]) <= 1


@pytest.mark.parametrize("owner", RELIED_ON)
def test_the_real_class_has_each_name(owner):
    assigned = re.findall(r"self\.(\w+)(?:: .+)? = ", inspect.getsource(owner))
    assert set(RELIED_ON[owner].split()) <= {*dir(owner), *owner.__annotations__, *assigned}


def test_the_plugin_still_calls_the_hook_and_names_each_jobs_log():
    source = inspect.getsource(plugin.Executor)
    assert "self._report_job_error_threadsafe(" in source and 'aux={"slurm_logfile"' in source


def test_every_private_name_in_use_is_listed_and_the_rules_use_none():
    used = re.findall(r"(?:\.|def )(_[a-z_]+)", inspect.getsource(snakemake_internals))
    assert set(used) == {name for name in " ".join(RELIED_ON.values()).split() if name[0] == "_"}
    for path in ROOT.glob("workflow/rules/*.smk"):
        assert not re.search(r"\bworkflow\.\w", path.read_text()), path


def test_the_versions_with_those_names_are_required():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    allowed = {needed.name: needed.specifier for needed in map(Requirement, required)}
    versions = ["2.5.4", "2.6.0", "2.8.0", "3.0"]  # the first lacks two of the names
    assert list(allowed["snakemake-executor-plugin-slurm"].filter(versions)) == versions[1:3]
    assert "10.0" not in allowed["snakemake"]
