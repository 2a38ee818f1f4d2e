# These rules are local, since compute nodes often have no network.
# `update` keeps Snakemake from deleting a file that was put there by hand, or by another study.
rule fetch:
    """Download one file and verify its checksum."""
    output:
        update(f"{DATA}/downloads/{{format}}/{{file}}"),
    log:
        f"{STUDY}/logs/fetch/{{file}}-{{format}}.log",
    priority: 3
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("fetch", "{wildcards.file}-{wildcards.format}")


rule weights:
    """Download a pretrained network."""
    output:
        update(f"{DATA}/weights/{{backbone}}.safetensors"),
    log:
        f"{STUDY}/logs/weights/{{backbone}}.log",
    priority: 3
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("weights", "{wildcards.backbone}")
