"""A reader for each format in `macso.data.formats.FORMATS`.

A reader is called as ``read(members, out)``. It decodes the files in ``members``, and adds their
rows to the `Writer` ``out``.
"""
