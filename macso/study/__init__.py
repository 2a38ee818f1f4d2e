"""From a config to experiments, their selection, and how far they have come."""
