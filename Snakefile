# `snakemake --cores 8` runs the study that config.yaml names. See README.md.
import sys

# A checkout runs its own code, whichever macso is installed. `workflow.basedir` would be the wrong
# folder when another workflow uses this one as a module.
HOME = str(workflow.current_basedir.get_path_or_uri(secret_free=True))
sys.path.insert(0, HOME)


# Earlier stages have a higher priority, so that no long chain of jobs is left for the end.
include: "workflow/rules/common.smk"
include: "workflow/rules/fetch.smk"
include: "workflow/rules/prepare.smk"
include: "workflow/rules/encode.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/select.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        f"{STUDY}/report.html",
        f"{STUDY}/findings.txt",
        [f"{STUDY}/tensorboard/curves.json"] if LAYOUT.tensorboard else [],
