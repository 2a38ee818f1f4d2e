rule evaluate:
    """Fit the calibrators, and score the selected runs' stored logits."""
    input:
        unpack(listed("evaluate", "winner")),
        selection=f"{STUDY}/experiments/{{experiment}}/selection.json",
    output:
        scores=f"{STUDY}/experiments/{{experiment}}/scores.csv",
        resampled=f"{STUDY}/experiments/{{experiment}}/resampled.csv",
        runs=f"{STUDY}/experiments/{{experiment}}/runs.json",
    log:
        f"{STUDY}/logs/evaluate/{{experiment}}.log",
    conda:
        ENVIRONMENT
    resources:
        **USUAL_RESOURCES,
    shell:
        command("evaluate", "{wildcards.experiment}")


rule shift:
    """Score the selected runs on shifted test sets."""
    input:
        unpack(listed("shift", "data", "weights", "shifted")),
        selection=f"{STUDY}/experiments/{{experiment}}/selection.json",
        runs=f"{STUDY}/experiments/{{experiment}}/runs.json",
    output:
        scores=f"{STUDY}/experiments/{{experiment}}/shift.csv",
        resampled=f"{STUDY}/experiments/{{experiment}}/shift-resampled.csv",
        notes=f"{STUDY}/experiments/{{experiment}}/shift-notes.json",
    log:
        f"{STUDY}/logs/shift/{{experiment}}.log",
    conda:
        ENVIRONMENT
    threads: needs("shift", "threads")
    resources:
        **network_resources("shift"),
    shell:
        command("shift", "{wildcards.experiment}")
