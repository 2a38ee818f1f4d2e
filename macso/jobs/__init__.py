"""What the workflow's rules call: `python -m macso.jobs SNAPSHOT STAGE NAME`."""
