"""Loads the data and the code that a run needs, and checks that they match its name."""

from importlib import import_module
from pkgutil import resolve_name

from macso.data.prepared import Prepared
from macso.runs import identity
from macso.runs.run import Run
from macso.runs.syntax import is_macso
from macso.system.errors import UserError
from macso.system.user_code import make_importable


def data_of(run: Run) -> Prepared:
    """Return a run's prepared data set."""
    if not (data := Prepared.open(run.data)):
        raise UserError(f"{run.data} was deleted or damaged while the study ran. Start it again.")
    return data


def import_macso_code(run: Run) -> None:
    """Import macso's part of a run's code, and hash it at once, before anyone can edit it."""
    ours = [module for module in run.code.modules if is_macso(module)]
    for module in ours:
        import_module(module)
    identity.syntax_of(*ours)


def import_code(run: Run) -> None:
    """Import all of a run's code, and raise an error if it has changed since the run was named."""
    import_macso_code(run)
    make_importable(run.code.folders)
    for part in filter(None, [*run.spec.parts, run.spec.predictor]):
        resolve_name(part.target)
    identity.forget()
    is_same = not run.prediction or run.prediction.name.endswith(run.prediction.code.name())
    if run.code.name() != run.code_name or not is_same:
        raise UserError(
            "the code, or a file that its settings name, changed while this job waited, so it is "
            "no longer part of the study. Nothing is lost: start the study again. If this happens "
            "every time, your code writes to such a file, or hides its helpers by changing "
            "sys.path: put them beside the config, or on PYTHONPATH."
        )
