"""Finds out whether torch can use a GPU, and if it cannot, says why and what to do.

The probe runs real kernels, because `torch.cuda.is_available()` is true even on a card that is too
old for the installed torch.
"""

import warnings
from dataclasses import dataclass

import torch

from macso.system.errors import UserError
from macso.system.subprocesses import Failed, in_subprocess

SECONDS = 120  # the time limit is long, because a node may load cuDNN from network storage
OLDER_BUILD = "install torch and torchvision built for CUDA 12.6 (cu126; see docs/clusters.md)"
# Each key is a phrase from an error of torch or CUDA. The first phrase that matches is used.
REMEDIES = {
    "not compiled with CUDA": "This torch was built without CUDA: install a build that has it.",
    "too old": f"Update NVIDIA's driver, or {OLDER_BUILD}.",
    "driver version is insufficient": f"Update NVIDIA's driver, or {OLDER_BUILD}.",
    "no kernel image": f"This torch has no code for this GPU. For an old GPU, {OLDER_BUILD}.",
    "no NVIDIA driver": "Install NVIDIA's driver; in a container, pass the GPUs in.",
    "No CUDA GPUs": "Check CUDA_VISIBLE_DEVICES, and that this process may open the GPU.",
    "out of memory": "Another process fills this GPU: see `nvidia-smi`.",
    "busy or unavailable": "Another process holds this GPU, which allows only one at a time.",
    "driver combination": "The driver's parts differ, as after an update: restart the machine.",
}
DEFAULT_REMEDY = "See whether `nvidia-smi` works; the driver or the card may need attention."


@dataclass(frozen=True)
class Gpu:
    """A GPU that works, with its compute capability and the build of torch that ran on it."""

    name: str
    capability: str
    build: str


def torch_build() -> str:
    """Return torch's version, and the version of CUDA that it was built for."""
    cuda = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    return f"torch {torch.__version__}, built {cuda}"


def run_kernels(device: str) -> None:
    """Run a kernel each of torch, cuDNN and cuBLAS, and raise an error if the result is wrong."""
    ones = torch.ones(2, 3, 8, 8, device=device)
    sums = torch.nn.functional.conv2d(ones, ones).flatten(1)
    if (sums @ sums).sum().item() != 8 * 192**2:
        raise RuntimeError("a kernel gave a wrong result")


def _try_gpu() -> Gpu:
    try:
        with warnings.catch_warnings(action="ignore"):
            run_kernels("cuda")
    except Exception as error:
        raise UserError(str(error).strip().splitlines()[0]) from None
    major, minor = torch.cuda.get_device_capability()
    return Gpu(torch.cuda.get_device_name(), f"{major}.{minor}", torch_build())


def probe() -> Gpu:
    """Return the first visible GPU, or raise an error that gives the cause and the remedy.

    The GPU is tried in a subprocess. So this process does not start CUDA, and can still fork.
    """
    try:
        return in_subprocess(_try_gpu, SECONDS)
    except Failed as failure:
        cause = str(failure).partition(". Please")[0].rstrip(".")
        remedy = next((text for key, text in REMEDIES.items() if key in cause), DEFAULT_REMEDY)
        raise UserError(f"{torch_build()}, cannot use the GPU: {cause}. {remedy}") from None
