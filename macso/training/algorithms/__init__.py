"""The built-in algorithms. An algorithm replaces the plain training step, as mixup and SAM do.

An algorithm is called with a `Step`, and returns the number to minimise. It may also have:

- ``draw(count, generator)``, which returns a row of random numbers for each sample of an epoch. A
  step then needs no generator, so it can be compiled.
- ``compiles = False``, if its step cannot be compiled even so.
- ``mixes_rows = True``, if it mixes several samples into one row.
"""
