"""Whether torch can use a GPU. Only running kernels tells: `is_available` is true on old cards."""

import warnings
from dataclasses import dataclass

import torch

from macso.system.errors import UserError
from macso.system.subprocesses import Failed, apart

SECONDS = 120  # a cold node loads cuDNN from network storage
OLDER_BUILD = "install torch and torchvision built for CUDA 12.6 (cu126; see docs/clusters.md)"
# By words of torch's and CUDA's errors. The first that fits counts.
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
LAST_REMEDY = "See whether `nvidia-smi` works; the driver or the card may need attention."


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str
    build: str  # torch's


def torch_build() -> str:
    cuda = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    return f"torch {torch.__version__}, built {cuda}"


def run_kernels(device: str) -> None:
    """Of torch's own, cuDNN's and cuBLAS's, with a result that is known."""
    ones = torch.ones(2, 3, 8, 8, device=device)
    sums = torch.nn.functional.conv2d(ones, ones).flatten(1)
    if (sums @ sums).sum().item() != 8 * 192**2:
        raise RuntimeError("a kernel gave a wrong result")


def _look() -> Gpu:
    try:
        with warnings.catch_warnings(action="ignore"):
            run_kernels("cuda")
    except Exception as error:
        raise UserError(str(error).strip().splitlines()[0]) from None
    major, minor = torch.cuda.get_device_capability()
    return Gpu(torch.cuda.get_device_name(), f"{major}.{minor}", torch_build())


def probe() -> Gpu:
    """The first visible GPU, or an error with cause and remedy. CUDA stays unstarted here."""
    try:
        return apart(_look, SECONDS)
    except Failed as failure:
        cause = str(failure).partition(". Please")[0].rstrip(".")
        remedy = next((text for words, text in REMEDIES.items() if words in cause), LAST_REMEDY)
        raise UserError(f"{torch_build()}, cannot use the GPU: {cause}. {remedy}") from None
