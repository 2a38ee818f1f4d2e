"""Verdicts, tables, figures and the page, from tidy scores and a few stored summaries."""
