"""Networks. A builder names what it needs of ``num_classes``, ``in_channels``, ``image_size``
(height and width), ``embeddings`` and ``weights``, followed by its own settings."""
