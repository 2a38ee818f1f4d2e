rule prepare:
    """Decode a data set into arrays."""
    input:
        after("prepare"),
    output:
        receipt("prepare"),
    log:
        log_of("prepare"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=8000,
        runtime=240,
    shell:
        job("prepare")


rule check:
    """Try the networks and the user's losses once, before any training starts."""
    input:
        after("check"),
    output:
        receipt("check"),
    log:
        log_of("check"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=8000,
        runtime=240,
    shell:
        job("check")
