# Snakemake reads this file at every start. It overrides --profile, so resources do not belong here.
scheduler: greedy
scheduler-subsample: 100
rerun-triggers: [mtime]
rerun-incomplete: true
keep-going: true
nolock: true  # each run has its own lock, which a killed process does not leave behind
