# Local rules, since compute nodes often have no network.
rule fetch:
    """Download one file and check it."""
    input:
        after("fetch"),
    output:
        receipt("fetch"),
    log:
        log_of("fetch"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        job("fetch")


rule weights:
    """Download a pretrained network."""
    input:
        after("weights"),
    output:
        receipt("weights"),
    log:
        log_of("weights"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        job("weights")
