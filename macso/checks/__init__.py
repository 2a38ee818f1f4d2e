"""Checks of whether a study can run on this machine.

`macso check` makes all of the checks. Every start of a study makes the cheap checks first.
"""
