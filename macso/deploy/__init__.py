"""Exported models: writing them, loading them, and predicting with them."""
