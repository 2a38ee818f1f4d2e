rule select:
    """Rank a method's settings by validation NLL."""
    input:
        after("select"),
    output:
        receipt("select"),
    log:
        log_of("select"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        job("select")
