"""Train-time calibration of classifiers: losses, metrics, calibrators and a benchmark."""

__version__ = "0.1.0"
