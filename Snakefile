# `snakemake --cores 8` runs the study that config.yaml names. See README.md.
import sys

sys.path.insert(0, workflow.basedir)  # a checkout runs its own code, whatever is installed


include: "workflow/rules/common.smk"
include: "workflow/rules/fetch.smk"
include: "workflow/rules/prepare.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/select.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        rules.report.output,
