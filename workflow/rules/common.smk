# Joins the rules to the package. macso/jobs/launch.py explains the design.
import atexit
import os
import shlex
from pathlib import Path

import macso
from macso.errors import explained
from macso.jobs.launch import LAUNCHES, SNAPSHOT, TARGET, Launch, saved_resources
from macso.config.layers import stack

LAUNCH = None  # a job on a cluster node reads this file too, and needs no plan
if not workflow.remote_exec:
    with explained():
        files = [Path(file) for file in workflow.config_settings.configfiles]
        LAUNCH = Launch(stack(os.environ.get(TARGET), files, dict(workflow.config_settings.config)))
    LAUNCH.announce()
    atexit.register(LAUNCH.print_report_path)

ENVIRONMENT = os.path.join(workflow.basedir, "envs/macso.yaml")


wildcard_constraints:
    launch=r"[^/]+",
    name=r"[^/]+",


onstart:
    with explained():
        LAUNCH.start()


onerror:
    print("`macso plan` shows each failure's cause. Start again to go on.", file=sys.stderr)


def receipt(stage):
    return touch(f"{LAUNCHES}/{{launch}}/{stage}/{{name}}.done")


def log_of(stage):
    return f"{LAUNCHES}/{{launch}}/{stage}/{{name}}.log"


def after(stage):
    return lambda wildcards: LAUNCH.inputs(stage, wildcards.name) if LAUNCH else []


def needs(stage, resource):
    def of_job(wildcards):
        if LAUNCH:
            return getattr(LAUNCH.agenda.jobs[stage][wildcards.name].resources, resource)
        return saved_resources(wildcards.launch)[f"{stage}/{wildcards.name}"][resource]

    return of_job


def job(stage, launch="{wildcards.launch}", name="{wildcards.name}"):
    """The shell command of a stage."""
    in_conda = any(
        "conda" in str(m).lower() for m in workflow.deployment_settings.deployment_method
    )
    python = "python" if in_conda else shlex.quote(sys.executable)
    package = shlex.quote(str(Path(macso.__file__).parents[1]))
    start = f"PYTHONPATH={package}${{PYTHONPATH:+:$PYTHONPATH}} {python} -P -m macso.jobs"
    return (
        start.replace("{", "{{").replace("}", "}}")
        + f" {LAUNCHES}/{launch}/{SNAPSHOT} {stage} --threads {{threads}} --log {{log}}"
        + (" --scheduled" if workflow.remote_exec else "")
        + f" -- {name} 2>&1 | tee {{log}}"
    )
