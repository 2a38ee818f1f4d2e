rule encoder:
    """Download a frozen encoder. The rule is local, since nodes often have no network."""
    output:
        update(f"{DATA}/encoders/{{backbone}}/model.safetensors"),
    log:
        f"{STUDY}/logs/encoder/{{backbone}}.log",
    priority: 3
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        command("encoder", "{wildcards.backbone}")


rule encode:
    """Turn a prepared set's images or texts into features."""
    input:
        unpack(listed("encode", "files", "clean", flag=ancient)),
    output:
        update(f"{DATA}/prepared/{{encoded}}/index.json"),
    log:
        f"{STUDY}/logs/encode/{{encoded}}.log",
    priority: 3
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **USUAL_RESOURCES,
        gpu=needs("encode", "gpu"),
    shell:
        command("encode", "{wildcards.encoded}")
