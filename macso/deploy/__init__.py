"""Exports a study's model to a folder, and predicts with such a folder.

`macso export` picks the runs in choice.py, and writes the folder in export.py. `macso.load` and
`macso predict` use the `Model` of model.py. manifest.py describes the folder for both.
"""
