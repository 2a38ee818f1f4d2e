"""`macso run`: Snakemake in a process of its own, and a short account of what it does."""
