"""Requests a file from one mirror, and decides when to ask that mirror again.

The client is `urllib`, since Mendeley is reported to serve that and to refuse `requests`. Zenodo
refuses the default user agents of libraries, so each request names this project.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from macso import __version__
from macso.system.phrases import in_time

# A mirror is given up after this many requests in a row that bring no new byte. The pauses between
# them double, starting from one second.
TRIES = 7
LONGEST_PAUSE = 3600  # seconds
SILENT_SECONDS = 60  # the timeout of a connection
CHUNK_BYTES = 2**20
TEMPORARY_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)  # as is any 5xx


class RequestFailed(Exception):
    """A request failed.

    If ``final`` is true, asking again is useless. ``pause`` is the seconds that the server asks to
    wait.
    """

    def __init__(self, cause: str, final: bool = False, pause: float = 0) -> None:
        super().__init__(cause)
        self.final, self.pause = final, pause


class RangeNotSatisfiable(Exception):
    """The requested range starts beyond the end of the file."""


def _refusal(error: HTTPError) -> RequestFailed:
    """Return the `RequestFailed` for an HTTP error, taking account of its Retry-After header."""
    cause, pause = f"HTTP {error.code} {error.reason}", 0.0
    with suppress(InvalidHeader):
        pause = Retry().parse_retry_after(error.headers.get("Retry-After", "0"))
    if pause > LONGEST_PAUSE:
        return RequestFailed(f"{cause}: it asks to wait {in_time(pause)}", final=True)
    temporary = error.code >= 500 or error.code in TEMPORARY_STATUSES or pause > 0
    return RequestFailed(cause, final=not temporary, pause=pause)


@contextmanager
def _as_refusals() -> Iterator[None]:
    """Turn every network error into a `RequestFailed`, or into `RangeNotSatisfiable`."""
    try:
        yield
    except HTTPError as error:
        error.close()
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise RangeNotSatisfiable from None
        raise _refusal(error) from None
    except (OSError, HTTPException) as error:
        raise RequestFailed(str(error.reason if isinstance(error, URLError) else error)) from None
    except ValueError as error:
        raise RequestFailed(f"not a valid URL: {error}", final=True) from None


@dataclass(frozen=True)
class Reply:
    """A mirror's answer to a request for a range of bytes."""

    body: HTTPResponse
    start: int  # the offset of its first byte, which is 0 if the server ignores ranges
    total: int | None  # the whole file's size

    def chunks(self, start: int) -> Iterator[bytes]:
        """Yield the file from the offset ``start`` on, for as long as the connection lasts."""
        to_skip = start - self.start
        with _as_refusals():
            while chunk := self.body.read1(CHUNK_BYTES):
                yield chunk[max(to_skip, 0) :]
                to_skip -= len(chunk)


@contextmanager
def ask(url: str, start: int, end: int | None = None, seconds: float = 0) -> Iterator[Reply]:
    """Request the bytes from ``start`` to ``end``, with a timeout of ``seconds`` if it is not 0.

    Every failure of the network is raised as a `RequestFailed`.
    """
    headers = {"User-Agent": f"macso/{__version__}"}
    if start or end is not None:
        headers["Range"] = f"bytes={start}-{'' if end is None else end}"
    with _as_refusals():
        body = urlopen(Request(url, headers=headers), timeout=seconds or SILENT_SECONDS)
    with body:
        if body.headers.get_content_type() == "text/html":
            raise RequestFailed("it sent a web page in place of the file")
        span = re.fullmatch(r"bytes (\d+)-\d+/(?:(\d+)|\*)", body.headers.get("Content-Range", ""))
        if body.status != HTTPStatus.PARTIAL_CONTENT:
            yield Reply(body, 0, body.length)
        elif span and int(span[1]) <= start:
            yield Reply(body, int(span[1]), int(span[2]) if span[2] else None)
        else:
            raise RequestFailed("it sent another part of the file than was asked for")


@dataclass
class Mirror:
    """A URL of a file, and how the requests to it have fared so far."""

    url: str
    checksum: str
    cause: str = ""  # why the last request failed
    tries_left: int = TRIES
    ready_at: float = 0  # the `time.monotonic` before which it must not be asked again
    sent_a_wrong_file: bool = False

    def failed(self, refusal: RequestFailed, progressed: bool) -> None:
        """Record a failed request. ``progressed`` says whether it brought any new bytes."""
        self.cause = str(refusal)
        if refusal.final:
            self.tries_left = 0
        elif progressed:
            self.tries_left = TRIES
        else:
            self.ready_at = time.monotonic() + max(refusal.pause, 2 ** (TRIES - self.tries_left))
            self.tries_left -= 1
