rule evaluate:
    """Fit the calibrators, and score the selected runs' stored logits."""
    input:
        after("evaluate"),
    output:
        receipt("evaluate"),
    log:
        log_of("evaluate"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=8000,
        runtime=240,
    shell:
        job("evaluate")


rule shift:
    """Score the selected runs on shifted test sets."""
    input:
        after("shift"),
    output:
        receipt("shift"),
    log:
        log_of("shift"),
    conda:
        ENVIRONMENT
    threads: needs("shift", "threads")
    resources:
        gpu=needs("shift", "gpu"),
        mem_mb=needs("shift", "mem_mb"),
        runtime=needs("shift", "runtime"),
    shell:
        job("shift")
