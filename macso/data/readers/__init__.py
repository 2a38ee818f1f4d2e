"""One reader per format, each called as ``read(members, out)``.

A reader's output is pinned by a test. To change it, raise the format's version in `sources`.
"""
