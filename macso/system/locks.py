"""Locks that hold across hosts on any file system, and that never outlive their holder for long.

`flock` is missing on some Lustre mounts, and on others binds only one node. So a lock is a file
that its holder keeps renewing. Another process takes it over at once if the holder has died on the
same host, and otherwise when it has not been renewed for `LEASE_SECONDS`.
"""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import filelock

LEASE_SECONDS = 60


def _give_up(lost: "filelock.LeaseCompromise") -> None:
    """End this process. It was suspended for so long that another process may have its work."""
    print(f"Error: this job lost its lock, {lost.lock_file}; start again", file=sys.stderr)
    sys.stderr.flush()
    os._exit(1)


def _lease(path: Path) -> "filelock.SoftFileLease":
    return filelock.SoftFileLease(
        path,
        lease_duration=LEASE_SECONDS,
        heartbeat_interval=LEASE_SECONDS / 12,
        on_compromise=_give_up,
    )


def _taken(lease: "filelock.SoftFileLease") -> bool:
    """Try to take a lock without waiting, and return whether that succeeded."""
    path = Path(lease.lock_file)
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        # filelock would wait for ever on a holder that was killed before it wrote its name.
        found = path.stat()
        if found.st_size == 0 and time.time() - found.st_mtime > LEASE_SECONDS:
            path.unlink()
    try:
        lease.acquire(blocking=False)
    except filelock.Timeout:
        return False
    return True


@contextmanager
def first_free(paths: Sequence[Path], waiting_for: str) -> Iterator[int]:
    """Wait until one of the locks is free, hold it, and yield its index."""
    leases = [_lease(path) for path in paths]
    said = False
    while (lease := next(filter(_taken, leases), None)) is None:
        if not said:
            print(f"Waiting for {waiting_for}", flush=True)
            said = True
        time.sleep(0.5)
    try:
        yield leases.index(lease)
    finally:
        lease.release()


def locked(path: Path) -> AbstractContextManager[int]:
    """Return a context that waits for a lock, and holds it."""
    return first_free([path], f"another process that holds {path}")


def excludes(path: Path) -> bool:
    """Return whether a lock at this path keeps a second holder out, as it should."""
    with locked(path):
        return not _taken(_lease(path))
