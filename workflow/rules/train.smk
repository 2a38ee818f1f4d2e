rule train:
    """One run, resumed from its checkpoint if it has one."""
    input:
        after("train"),
    output:
        receipt("train"),
    log:
        log_of("train"),
    conda:
        ENVIRONMENT
    threads: needs("train", "threads")
    resources:
        gpu=needs("train", "gpu"),
        mem_mb=needs("train", "mem_mb"),
        runtime=needs("train", "runtime"),
    shell:
        job("train")


rule train_winner:
    """One more seed of the settings that won a search."""
    input:
        after("train_winner"),
    output:
        receipt("train_winner"),
    log:
        log_of("train_winner"),
    conda:
        ENVIRONMENT
    threads: needs("train_winner", "threads")
    resources:
        gpu=needs("train_winner", "gpu"),
        mem_mb=needs("train_winner", "mem_mb"),
        runtime=needs("train_winner", "runtime"),
    shell:
        job("train_winner")
