"""The built-in networks, one family to a file.

A network is made by a builder, which is a function or a class. Training passes the builder each
of these arguments that its signature names: ``num_classes``, ``in_channels``, ``image_size``
(height and width), ``embeddings``, ``weights``, and ``dropout`` if the recipe sets it. Its other
arguments are its settings.
"""
