# Local rules, since compute nodes often have no network.
rule fetch:
    """Download one file and check it."""
    input:
        after("fetch"),
    output:
        receipt("fetch"),
    log:
        log_of("fetch"),
    conda:
        ENVIRONMENT
    localrule: True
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
    conda:
        ENVIRONMENT
    localrule: True
    shell:
        job("weights")
