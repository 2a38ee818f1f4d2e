"""Plumbing that knows nothing of calibration: files, locks, subprocesses and messages."""
