"""What the workflow's rules call: `python -m macso.jobs HANDOUT RULE NAME`."""
