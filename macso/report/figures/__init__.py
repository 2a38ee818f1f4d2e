"""The report's figures.

macso/config/view_kinds.py registers each kind, with its caption. A kind's function here draws a
`Scene`, and `kinds.write_figures` calls those functions and saves the files.
"""
