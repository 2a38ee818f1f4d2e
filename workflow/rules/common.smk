# Connects the rules to the package. `Launch` lists every job when the workflow starts, and the
# functions below give each rule its jobs' inputs, resources and command.
import gc
import os
import shlex
from pathlib import Path

import macso
from macso.launch import job_specs, snakemake_internals as internals

# A large study's graph has millions of long-lived objects, which the collector would keep scanning.
gc.set_threshold(100_000)

# This environment variable holds the path of the job specs. Each Snakemake module has its own.
VARIABLE = f"MACSO_JOB_SPECS_{internals.module_name(workflow)}"
ON_A_NODE, IN_CONDA = internals.is_on_a_node(workflow), internals.uses_conda(workflow)
if not ON_A_NODE:  # A cluster's job reads this file too, but needs only its own job spec.
    from macso.checks.study import before_the_jobs
    from macso.launch import fork_server, lifeline, slurm
    from macso.launch.start import Launch
    from macso.system.errors import exit_on_user_error

    lifeline.watch()
    with exit_on_user_error():
        launch = Launch(internals.config_layers(workflow, config))
        launch.begin()
    os.environ[VARIABLE] = str(launch.specs_file)
    internals.limit_scheduler_timers()
    slurm.Executor.install()

SPECS_FILE = Path(os.environ[VARIABLE])
LAYOUT = job_specs.read_layout(SPECS_FILE)
STUDY, DATA = LAYOUT.study, LAYOUT.data
ENVIRONMENT = os.path.abspath(os.path.join(HOME, "envs/macso.yaml"))
USUAL_RESOURCES = {"mem_mb": 8000, "runtime": 240}  # of a cluster job, unless its spec has others


onstart:
    executor = internals.executor_name(workflow)
    with exit_on_user_error():
        before_the_jobs(launch.listing, executor, same_torch=not IN_CONDA)
    if executor == "local" and not IN_CONDA and launch.needs_torch:
        fork_server.start()


envvars:
    VARIABLE,


wildcard_constraints:
    backbone=r"[^/]+",
    encoded=r"encoded-[^/]+",
    experiment=r"[^/]+",
    file=r"[^/]+",
    format=r"[^/]+",
    runs=r"[^/]+",
    seeds=r"[\dm]+-[\dm]+",
    source=r"(?!encoded-)[^/]+",


def job_of(rule, wildcards):
    """Return the spec of a rule's job. A job is named by its wildcards, or "all" if it has none."""
    name = "-".join(value for _, value in sorted(wildcards.items())) or "all"
    return job_specs.read_job(SPECS_FILE, rule, name) if ON_A_NODE else launch.jobs[rule][name]


def listed(rule, *names, flag=str):
    """Return an input function for the inputs ``names`` that a job's spec lists.

    An input is empty if stored results make it unnecessary.
    """

    def paths(wildcards):
        inputs = job_of(rule, wildcards).inputs
        return {name: [flag(str(path)) for path in inputs.get(name, [])] for name in names}

    return paths


def needs(rule, resource):
    """Return a function that looks up a resource in a job's spec."""
    return lambda wildcards: job_of(rule, wildcards).resources[resource]


def network_resources(rule):
    """Return the resources of a rule that runs networks, which its data set's config decides."""
    return {name: needs(rule, name) for name in ("gpu", "mem_mb", "runtime")}


def for_report(files, category):
    """Return a study's files, marked for inclusion in `snakemake --report`."""
    paths = [STUDY / file for file in files]
    return [report(str(path), category=category, labels={"file": path.name}) for path in paths]


def command(rule, name="all"):
    """Return the shell command of a rule's jobs. It copies their output to their logs."""
    python = "python" if IN_CONDA else shlex.quote(sys.executable)
    script = Path(macso.__file__).absolute().with_name("stages") / "__main__.py"
    start = f"{python} -P {shlex.quote(str(script))}"
    scheduled = " --scheduled" if ON_A_NODE else ""
    return (
        start.replace("{", "{{").replace("}", "}}")
        + f' "${VARIABLE}" {rule} {name}{scheduled}'
        + " --threads {threads} --log={log:q} 2>&1 | tee -- {log:q}"
    )
