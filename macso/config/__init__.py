"""Config files: loading, merging and checking them."""
