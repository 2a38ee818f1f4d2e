"""Starts a study: lists its jobs for Snakemake, shares out the GPUs, and shows the progress."""
