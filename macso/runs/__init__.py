"""Runs: what describes one, what names it, and how it is stored."""
