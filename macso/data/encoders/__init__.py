"""Frozen networks that turn images or texts into features, once."""
