# This is not a checkpoint, since a checkpoint would hide the later jobs from a dry run.
rule select:
    """Choose a method's hyperparameters on validation data."""
    input:
        unpack(listed("select", "searches")),
    output:
        f"{STUDY}/experiments/{{experiment}}/selection.json",
    log:
        f"{STUDY}/logs/select/{{experiment}}.log",
    priority: 3
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("select", "{wildcards.experiment}")
