"""Predictors, which change how a trained network predicts, without training it again.

A predictor is a module whose ``forward(network, inputs)`` returns logits. It may also have a method
``fit(network, train, val)``. docs/extending.md describes both.
"""
