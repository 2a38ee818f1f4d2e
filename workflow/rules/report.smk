rule report:
    """Gather the scores, and make the tables, the figures and the page."""
    input:
        LAUNCH.last_receipts() if LAUNCH else [],
    output:
        report(str(LAUNCH.page) if LAUNCH else "report.html", category="Results"),
        touch(LAUNCH.receipt("report", "all")) if LAUNCH and LAUNCH.outdated else [],
    log:
        f"{LAUNCH.folder if LAUNCH else LAUNCHES}/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        job("report", LAUNCH and LAUNCH.folder.name, "all")
