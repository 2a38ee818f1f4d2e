"""Everything that exists only to open the runs, scores, reports and models of earlier releases.

The code that reads a stored file calls its migration at once, so the rest of macso sees only
today's formats. A migration imports nothing from a layer above its caller.
"""
