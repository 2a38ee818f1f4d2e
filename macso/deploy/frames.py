"""Carries out `macso.fit`, by running the command `macso fit` on a temporary file.

Training sets random seeds, threads and the visible GPUs, and it forks. In a process of its own,
none of that can disturb the caller's program or notebook.
"""

import shutil
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import parquet

from macso.data.tables.table import Table
from macso.system.errors import UserError

if TYPE_CHECKING:
    from macso.deploy.model import Model


def _options(settings: dict[str, Any]) -> list[str]:
    """Return the command's options for the arguments of `macso.fit`."""
    options = [
        f"--{name.replace('_', '-')}" for name in ("anyway", "by_class") if settings.pop(name)
    ]
    for name, given in settings.items():
        values = given if isinstance(given, list | tuple) else [given]
        options += [f"--{name}={value}" for value in values if value is not None]
    return options


def _fit_in(folder: Path, frame: Any, settings: dict[str, Any]) -> "Model":
    """Run the command in a folder, print its judgement, and load its model."""
    table = Table.from_memory(frame)
    parquet.write_table(pa.table(table.columns, table.names), folder / "table.parquet")
    roles = [settings[name] for name in ("label", "group", "time", "text")]
    typed = [table.names[index] for index in table.categorical]
    categorical = [] if settings["text"] else [name for name in typed if name not in roles]
    options = _options(settings) + [f"--categories={name}" for name in categorical]
    command = [sys.executable, "-P", "-m", "macso", "fit", "table.parquet", "--out=model", *options]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, **pipes) as process:
        try:
            from macso.deploy.model import Model  # torch loads while the command runs

            output, errors = process.communicate()
        finally:
            process.terminate()
    print(output.partition("\n\n")[2] or output.partition("\n")[2], end="")
    if process.returncode:
        cause = errors.rpartition("Error: ")[2].strip().replace("--anyway", "anyway=True")
        raise UserError(cause.rpartition("table.parquet: ")[2])
    return Model(folder / "model")


def fit_frame(frame: Any, **settings: Any) -> "Model":
    """Return the model of a DataFrame. Its folder is deleted when the model is."""
    folder = Path(tempfile.mkdtemp(prefix="macso-"))
    try:
        model = _fit_in(folder, frame, settings)
    except BaseException:
        shutil.rmtree(folder)
        raise
    for copy_of_data in ("data", "results"):
        shutil.rmtree(folder / copy_of_data)
    (folder / "table.parquet").unlink()
    weakref.finalize(model, shutil.rmtree, folder, ignore_errors=True)
    return model
