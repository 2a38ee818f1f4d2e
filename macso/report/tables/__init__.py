"""The report's tables.

macso/config/view_kinds.py registers each kind. A kind's function here returns a `Sheet`, and
`kinds.write_tables` calls those functions and saves the files.
"""
