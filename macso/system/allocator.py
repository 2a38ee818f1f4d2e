"""Tunes glibc's memory allocator for work on large arrays.

By default, the kernel maps, zeroes and unmaps the memory of each large array. That can halve the
speed of NumPy and torch.
"""

import ctypes
import platform

TRIM_THRESHOLD, MMAP_THRESHOLD, MMAP_MAX = -1, -3, -4  # mallopt's names


def keep_freed_memory(however_large: bool = False) -> None:
    """Let this process reuse the memory of freed arrays of up to 32 MB.

    With ``however_large`` there is no such limit, which suits work that repeats the same sizes.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if however_large:
            mallopt(TRIM_THRESHOLD, 2**31 - 1)
            mallopt(MMAP_MAX, 0)
        else:
            mallopt(TRIM_THRESHOLD, 2**27)
            mallopt(MMAP_THRESHOLD, 2**25)
