"""Whether a study will run here: all of it for `macso check`, the cheap part before every run."""
