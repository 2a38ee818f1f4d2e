"""The rule `encode`, which turns images or texts into features with a frozen encoder."""

from macso.data.obtain import prepare
from macso.data.source import Source
from macso.launch.machine import Machine


def encode(source: Source, machine: Machine) -> None:
    """Compute and store the features of a prepared data set, on a GPU if the job has one."""
    with machine.claimed() as gpu:
        prepare(source, machine.set_up(gpu).type)
