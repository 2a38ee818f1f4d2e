"""A study's report: its findings, tables, figures and page.

Everything here is rendered from the stored scores, verdicts and summaries of runs.
"""
