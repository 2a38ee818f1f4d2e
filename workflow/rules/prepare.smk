rule prepare:
    """Decode a data set into arrays, in a folder that is named by their content."""
    input:
        unpack(listed("prepare", "files", "clean", flag=ancient)),
    output:
        update(f"{DATA}/prepared/{{source}}/index.json"),
    log:
        f"{STUDY}/logs/prepare/{{source}}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **USUAL_RESOURCES,
    shell:
        command("prepare", "{wildcards.source}")


rule trial:
    """Try a data set's networks and the user's losses once, before any training starts."""
    input:
        unpack(listed("trial", "data", "weights")),
    output:
        f"{STUDY}/trials/{{runs}}.json",
    log:
        f"{STUDY}/logs/trial/{{runs}}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **USUAL_RESOURCES,
    shell:
        command("trial", "{wildcards.runs}")
