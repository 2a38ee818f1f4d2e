rule select:
    """Rank a method's settings by validation NLL."""
    input:
        after("select"),
    output:
        receipt("select"),
    log:
        log_of("select"),
    conda:
        ENVIRONMENT
    localrule: True
    shell:
        job("select")
