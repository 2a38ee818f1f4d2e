rule plan:
    """Record what the report will cover. This runs first, and removes an outdated report."""
    input:
        unpack(listed("plan", "job_specs")),
    output:
        plan=f"{STUDY}/plan.json",
        config=f"{STUDY}/config.yaml",
    log:
        f"{STUDY}/logs/plan/all.log",
    priority: 100
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("plan")


rule aggregate:
    """Gather all scores, and test the differences between methods."""
    input:
        unpack(listed("aggregate", "scores", "resampled", "summaries")),
        plan=f"{STUDY}/plan.json",
    output:
        metrics=f"{STUDY}/metrics.csv",
        comparisons=f"{STUDY}/comparisons.csv",
        runs=f"{STUDY}/runs.csv",
        summary=f"{STUDY}/summary.json",
    log:
        f"{STUDY}/logs/aggregate/all.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("aggregate")


rule tables:
    """Write each table as CSV, Markdown and LaTeX."""
    input:
        metrics=f"{STUDY}/metrics.csv",
        comparisons=f"{STUDY}/comparisons.csv",
        summary=f"{STUDY}/summary.json",
    output:
        for_report(LAYOUT.tables, "Tables"),
    log:
        f"{STUDY}/logs/tables/all.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("tables")


rule figures:
    """Draw each figure as PNG and PDF."""
    input:
        metrics=f"{STUDY}/metrics.csv",
        comparisons=f"{STUDY}/comparisons.csv",
        summary=f"{STUDY}/summary.json",
    output:
        for_report(LAYOUT.figures, "Figures"),
        captions=f"{STUDY}/figures/captions.json",
    log:
        f"{STUDY}/logs/figures/all.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("figures")


rule report:
    """Put the findings, tables and figures on one page."""
    input:
        metrics=f"{STUDY}/metrics.csv",
        comparisons=f"{STUDY}/comparisons.csv",
        summary=f"{STUDY}/summary.json",
        tables=[f"{STUDY}/{file}" for file in LAYOUT.tables],
        figures=[f"{STUDY}/{file}" for file in LAYOUT.figures],
        captions=f"{STUDY}/figures/captions.json",
    output:
        page=report(f"{STUDY}/report.html", category="Report"),
        findings=f"{STUDY}/findings.txt",
        sizes=f"{STUDY}/sizes.json",
    log:
        f"{STUDY}/logs/report/all.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("report")


# The output is one file and not the folder, since Snakemake would empty an output folder.
rule tensorboard:
    """Export the selected runs' learning curves for TensorBoard."""
    input:
        metrics=f"{STUDY}/metrics.csv",
        summary=f"{STUDY}/summary.json",
    output:
        f"{STUDY}/tensorboard/curves.json",
    log:
        f"{STUDY}/logs/tensorboard/all.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("tensorboard")
