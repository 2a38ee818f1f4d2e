"""An algorithm owns one step: called with a `Step`, it returns the number to minimise.

It may have ``draw(count, generator)``, which gives a row of random numbers for each of an epoch's
samples. A step then needs no generator, and so can be compiled, unless ``compiles`` is false.
"""
