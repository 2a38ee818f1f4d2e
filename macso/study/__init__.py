"""From a config to the runs that it needs, and from stored runs to the selected ones. No torch."""
