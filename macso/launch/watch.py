from macso.launch.messages import NOTE  # noqa: F401
