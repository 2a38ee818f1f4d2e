"""The scores of a whole study as files, which the stages write and the report reads."""
