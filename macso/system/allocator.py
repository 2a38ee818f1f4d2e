"""By default glibc has the kernel map, zero and unmap each large array, which can halve a speed."""

import ctypes
import platform

TRIM_THRESHOLD, MMAP_THRESHOLD, MMAP_MAX = -1, -3, -4  # mallopt's names


def keep_freed_memory(however_large: bool = False) -> None:
    """That of arrays up to 32 MB. Keeping larger ones suits work that asks for the same again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if however_large:
            mallopt(TRIM_THRESHOLD, 2**31 - 1)
            mallopt(MMAP_MAX, 0)
        else:
            mallopt(TRIM_THRESHOLD, 2**27)
            mallopt(MMAP_THRESHOLD, 2**25)
