# snakemake --profile profiles/slurm
# GPUs, memory and time come from each data set's `resources` in config.yaml.
executor: slurm
jobs: 200
local-cores: 2
retries: 2  # a retry resumes from the last epoch
latency-wait: 60
seconds-between-status-checks: 20
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
