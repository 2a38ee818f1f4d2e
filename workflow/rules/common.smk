# Joins the rules to the package, which lists every job in a handout when the workflow starts.
import gc
import os
import shlex
from pathlib import Path

import macso
from macso.system import typed_json
from macso.checks.study import before_the_jobs
from macso.config.layers import TARGET, of_module, stack
from macso.system.errors import explained
from macso.launch import warm
from macso.launch import slurm
from macso.launch import scheduling
from macso.launch import lifeline
from macso.launch.job_specs import Handout
from macso.launch.start import Launch

# A large study's graph is millions of lasting objects, which the collector would keep walking.
gc.set_threshold(100_000)


def config_layers():
    given = workflow.config_settings
    if not workflow.modifier.is_main_snakefile() or config != given.overwrite_config:
        return of_module(config)
    # Snakemake has merged these, but forgotten which file a path or a mistake belongs to.
    files = [Path(file) for file in given.configfiles]
    return stack(os.environ.get(TARGET), files, dict(given.config))


# Names the handout. Each module that another workflow makes of this one has its own.
VARIABLE = f"MACSO_HANDOUT_{workflow.modifier.namespace or ''}"
if workflow.remote_exec:  # a job on a cluster's node reads this file too, and plans nothing
    HANDOUT = typed_json.load(Path(os.environ[VARIABLE]), Handout)
else:
    lifeline.watch()
    with explained():
        launch = Launch(config_layers())
        HANDOUT = launch.begin()
    os.environ[VARIABLE] = str(launch.path)
    scheduling.install()
    slurm.install()

STUDY, DATA = HANDOUT.study, HANDOUT.data
ENVIRONMENT = os.path.abspath(os.path.join(HOME, "envs/macso.yaml"))
IN_CONDA = any("conda" in str(m).lower() for m in workflow.deployment_settings.deployment_method)


onstart:
    with explained():
        before_the_jobs(launch.listing, workflow.executor_plugin.name, same_torch=not IN_CONDA)
    if workflow.executor_plugin.name == "local" and not IN_CONDA and launch.needs_torch:
        warm.start()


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
    return HANDOUT.jobs[rule]["-".join(value for _, value in sorted(wildcards.items())) or "all"]


def listed(rule, *names, flag=str):
    """Inputs that only the plan knows. They are empty where stored results make them needless."""

    def paths(wildcards):
        inputs = job_of(rule, wildcards).inputs
        return {name: [flag(str(path)) for path in inputs.get(name, [])] for name in names}

    return paths


def needs(rule, resource):
    return lambda wildcards: job_of(rule, wildcards).resources[resource]


def for_report(files, category):
    paths = [STUDY / file for file in files]
    return [report(str(path), category=category, labels={"file": path.name}) for path in paths]


def command(rule, name="all"):
    python = "python" if IN_CONDA else shlex.quote(sys.executable)
    script = Path(macso.__file__).absolute().with_name("stages") / "__main__.py"
    start = f"{python} -P {shlex.quote(str(script))}"
    scheduled = " --scheduled" if workflow.remote_exec else ""
    return (
        start.replace("{", "{{").replace("}", "}}")
        + f' "${VARIABLE}" {rule} {name}{scheduled}'
        + " --threads {threads} --log={log:q} 2>&1 | tee -- {log:q}"
    )
