"""One reader per format, each called as ``read(members, out)``."""
