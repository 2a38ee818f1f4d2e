import gc

from macso.jobs.handout import do_job

# Collecting garbage while torch loads, and again at exit, would add seconds to every job.
gc.set_threshold(100_000)
do_job()
gc.freeze()
