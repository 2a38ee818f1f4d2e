"""The command `macso run`: starts Snakemake in a subprocess, and shows its progress briefly."""
