"""Reads, merges and checks config files. Nothing here imports torch, so that planning is fast.

`layers` reads each file, and `merge` combines the files into a checked `Config`. `schema`,
`datasets` and `views` declare the settings. `parts` is the registry of losses, algorithms and
networks, and `recipes` expands the settings that are given as lists.
"""
