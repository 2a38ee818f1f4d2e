"""The rules `fetch`, `weights` and `encoder`, which download a file, a network and an encoder."""

from macso.data.download import fetch  # noqa: F401
from macso.data.download import fetch_weights as weights  # noqa: F401
from macso.data.obtain import encoder  # noqa: F401
