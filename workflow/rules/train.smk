# A run's own files are not outputs, since Snakemake deletes those of forced and failed jobs.
# Each job writes a summary of its runs instead, and skips the runs that have finished.
rule train:
    """Train some runs of a search, or of a method that has no grid, and apply any predictor."""
    input:
        unpack(listed("train", "data", "weights", "trial", "trained")),
    output:
        f"{STUDY}/trainings/{{runs}}.json",
    log:
        f"{STUDY}/logs/train/{{runs}}.log",
    priority: 2
    conda:
        ENVIRONMENT
    threads: needs("train", "threads")
    resources:
        **network_resources("train"),
    shell:
        command("train", "{wildcards.runs}")


rule train_winner:
    """Train more seeds of the hyperparameters that won a search."""
    input:
        unpack(listed("train_winner", "data", "weights", "trial", "trained")),
        selection=f"{STUDY}/experiments/{{experiment}}/selection.json",
    output:
        f"{STUDY}/experiments/{{experiment}}/seeds-{{seeds}}.json",
    log:
        f"{STUDY}/logs/train_winner/{{experiment}}-{{seeds}}.log",
    priority: 1
    conda:
        ENVIRONMENT
    threads: needs("train_winner", "threads")
    resources:
        **network_resources("train_winner"),
    shell:
        command("train_winner", "{wildcards.experiment}-{wildcards.seeds}")
