"""One host of a file, and how it has answered so far.

The client is `urllib`, since Mendeley is reported to serve that and to refuse `requests`. Zenodo
refuses libraries' default agents, so requests name the project.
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

TRIES = 7  # in a row that bring no new byte; the pauses between them double from one second
LONGEST_PAUSE = 3600  # seconds
SILENT_SECONDS = 60
CHUNK_BYTES = 2**20
PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)  # and the server's own errors


class Refusal(Exception):
    def __init__(self, cause: str, final: bool = False, pause: float = 0) -> None:
        super().__init__(cause)
        self.final, self.pause = final, pause


class PastTheEnd(Exception):
    """The file has no byte at the place that was asked for."""


def _refusal(error: HTTPError) -> Refusal:
    cause, pause = f"HTTP {error.code} {error.reason}", 0.0
    with suppress(InvalidHeader):
        pause = Retry().parse_retry_after(error.headers.get("Retry-After", "0"))
    if pause > LONGEST_PAUSE:
        return Refusal(f"{cause}: it asks to wait {in_time(pause)}", final=True)
    return Refusal(cause, error.code < 500 and error.code not in PASSING and not pause, pause)


@contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except HTTPError as error:
        error.close()
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise PastTheEnd from None
        raise _refusal(error) from None
    except (OSError, HTTPException) as error:
        raise Refusal(str(error.reason if isinstance(error, URLError) else error)) from None
    except ValueError as error:
        raise Refusal(f"not a valid URL: {error}", final=True) from None


@dataclass(frozen=True)
class Reply:
    body: HTTPResponse
    start: int  # the place of its first byte: 0 from a server that ignores ranges
    total: int | None  # the whole file's size

    def chunks(self, start: int) -> Iterator[bytes]:
        """The file from ``start`` on, for as long as the connection lasts."""
        surplus = start - self.start
        with _as_refusals():
            while chunk := self.body.read1(CHUNK_BYTES):
                yield chunk[max(surplus, 0) :]
                surplus -= len(chunk)


@contextmanager
def ask(url: str, start: int, end: int | None = None, seconds: float = 0) -> Iterator[Reply]:
    """For the bytes from ``start`` to ``end``. Whatever fails on the network is a `Refusal`."""
    headers = {"User-Agent": f"macso/{__version__}"}
    if start or end is not None:
        headers["Range"] = f"bytes={start}-{'' if end is None else end}"
    with _as_refusals():
        body = urlopen(Request(url, headers=headers), timeout=seconds or SILENT_SECONDS)
    with body:
        if body.headers.get_content_type() == "text/html":
            raise Refusal("it sent a web page in place of the file")
        span = re.fullmatch(r"bytes (\d+)-\d+/(?:(\d+)|\*)", body.headers.get("Content-Range", ""))
        if body.status != HTTPStatus.PARTIAL_CONTENT:
            yield Reply(body, 0, body.length)
        elif span and int(span[1]) <= start:
            yield Reply(body, int(span[1]), int(span[2]) if span[2] else None)
        else:
            raise Refusal("it sent another part of the file than was asked for")


@dataclass
class Mirror:
    url: str
    checksum: str
    cause: str = ""  # of its last failure
    tries_left: int = TRIES
    ready_at: float = 0
    sent_a_wrong_file: bool = False

    def failed(self, refusal: Refusal, progressed: bool) -> None:
        self.cause = str(refusal)
        if refusal.final:
            self.tries_left = 0
        elif progressed:
            self.tries_left = TRIES
        else:
            self.ready_at = time.monotonic() + max(refusal.pause, 2 ** (TRIES - self.tries_left))
            self.tries_left -= 1
