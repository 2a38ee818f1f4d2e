"""Downloads, from a server on loopback."""

import os
import random
import subprocess
import sys
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
from archives import checksum, serve, serving
from test_faults import wait_for

import macso
from macso.data import download, mirror
from macso.data.formats import Download
from macso.system.errors import UserError

GOOD = random.Random(0).randbytes(100_000)


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Replace the clock, so that pauses take no time. Return the list of pauses."""
    seconds = []
    clock = SimpleNamespace(
        sleep=lambda pause: pause and seconds.append(pause), monotonic=lambda: sum(seconds)
    )
    monkeypatch.setattr(download, "time", clock), monkeypatch.setattr(mirror, "time", clock)
    return seconds


def host(*script, most=10**6, ranges=True, length=True, hangs=False):
    """Return the handler of a host that redirects, and refuses libraries' default user agents.

    It answers with each status and headers of ``script`` in turn. For None, and after the script,
    it sends at most ``most`` bytes of the file. ``starts`` records the offset of each such reply.
    """
    script = list(script)

    class Host(BaseHTTPRequestHandler):
        starts = []  # noqa: RUF012

        def answer(self, status, headers):
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            if self.headers["User-Agent"] != f"macso/{macso.__version__}":
                return self.send_error(403)
            if self.path != "/moved":
                return self.answer(302, {"Location": "/moved"})
            if script and (scripted := script.pop(0)):
                return self.answer(*scripted)
            start = int(self.headers.get("Range", "bytes=0-")[6:].split("-")[0]) if ranges else 0
            self.starts.append(start)
            if start >= len(GOOD):
                return self.answer(416, {})
            headers = {"Content-Length": len(GOOD) - start} if length else {}
            span = {"Content-Range": f"bytes {start}-{len(GOOD) - 1}/{len(GOOD)}"} if start else {}
            self.answer(206 if start else 200, headers | span)
            self.wfile.write(GOOD[start : start + most])
            if hangs:
                self.rfile.read()

    return Host


def fetch_from(path, handler):
    with serving(handler) as url:
        download.fetch(path, Download(len(GOOD), {f"{url}/set": checksum(GOOD)}))
    assert path.read_bytes() == GOOD and list(path.parent.iterdir()) == [path]


def fetch(path, files, *names):
    with serve(files) as url:
        download.fetch(path, Download(len(GOOD), {f"{url}/{n}": checksum(GOOD) for n in names}))


@pytest.mark.parametrize("first", [None, b"<html>Too many requests</html>", GOOD[:99]])
def test_a_bad_first_mirror_gives_way_to_the_next(tmp_path, first):
    fetch(tmp_path / "set.tar", {"first": first, "second": GOOD}, "first", "second")
    assert (tmp_path / "set.tar").read_bytes() == GOOD


def test_a_dead_host_gives_way_to_the_next(tmp_path):
    with serve({"set": GOOD}) as alive:
        with serve({}) as dead:
            pass
        mirrors = {f"{url}/set": checksum(GOOD) for url in (dead, alive)}
        download.fetch(tmp_path / "set.tar", Download(len(GOOD), mirrors))
    assert (tmp_path / "set.tar").read_bytes() == GOOD


def test_a_connection_that_breaks_is_tried_again(tmp_path):
    fetch(tmp_path / "set.tar", {"only": [GOOD[:99], GOOD]}, "only")
    assert (tmp_path / "set.tar").read_bytes() == GOOD


def test_a_failure_says_what_to_put_where_and_leaves_no_file(tmp_path):
    with pytest.raises(UserError, match=f"(?s)wrong checksum.*404.*put it at {tmp_path}/set.tar"):
        fetch(tmp_path / "set.tar", {"other": GOOD[::-1]}, "other", "gone")
    assert not list(tmp_path.iterdir())


def test_a_file_in_place_is_checked(tmp_path):
    (path := tmp_path / "set.tar").write_bytes(GOOD[:99])
    fetch(path, {"set": GOOD}, "set")
    fetch(path, {}, "gone")
    assert path.read_bytes() == GOOD
    assert [kept.read_bytes() for kept in tmp_path.glob("*.wrong")] == [GOOD[:99]]


@pytest.mark.parametrize("length", [True, False])
def test_a_host_that_is_busy_and_drops_every_connection_at_40_percent(tmp_path, pauses, length):
    busy = 429, {"Retry-After": "30"}
    fetch_from(tmp_path / "set.tar", handler := host(busy, None, busy, most=40_000, length=length))
    assert handler.starts == [0, 40_000, 80_000] and pauses == [30, 30]


def test_it_goes_on_for_as_long_as_it_makes_progress(tmp_path):
    fetch_from(tmp_path / "set.tar", handler := host(*[(503, {}), None] * 50, most=2000))
    assert len(handler.starts) == 50


def test_it_backs_off_and_gives_up_but_keeps_what_has_arrived(tmp_path, pauses):
    with pytest.raises(UserError, match="(?s)HTTP 503.*starting again goes on"):
        fetch_from(tmp_path / "set.tar", host(None, *[(503, {})] * 99, most=40_000))
    assert pauses == [1, 2, 4, 8, 16, 32]
    fetch_from(tmp_path / "set.tar", handler := host())
    assert handler.starts == [40_000]


def test_retry_after_may_be_a_date_or_nonsense_or_too_long(tmp_path, pauses):
    replies = [(429, {"Retry-After": text}) for text in (formatdate(time.time() + 100), "soon")]
    fetch_from(tmp_path / "set.tar", host(*replies))
    assert pauses == [pytest.approx(100, abs=5), 2]
    with pytest.raises(UserError, match="asks to wait 2 hours"):
        fetch_from(tmp_path / "other.tar", host((429, {"Retry-After": "7200"})))


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("kept", [GOOD[:40_000], GOOD, bytes(40_000), 2 * GOOD], ids=len)
def test_whatever_an_earlier_try_has_left(tmp_path, ranges, kept):
    download.partial_path(tmp_path / "set.tar", checksum(GOOD)).write_bytes(kept)
    fetch_from(tmp_path / "set.tar", host(ranges=ranges))


def test_a_host_without_ranges_that_always_drops_is_given_up(tmp_path):
    with pytest.raises(UserError, match="the connection broke"):
        fetch_from(tmp_path / "set.tar", host(most=40_000, ranges=False))


@pytest.mark.parametrize("headers", [{"Content-Type": "text/html"}, {"Content-Length": 0}])
def test_an_error_that_poses_as_the_file_costs_no_bytes(tmp_path, headers):
    fetch_from(tmp_path / "set.tar", handler := host(None, (200, headers), most=60_000))
    assert handler.starts == [0, 60_000]


def test_a_silent_connection_is_opened_again(tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "SILENT_SECONDS", 0.3)
    fetch_from(tmp_path / "set.tar", host(most=60_000, hangs=True))


def test_a_killed_download_resumes(tmp_path):
    path = tmp_path / "set.tar"
    partial = download.partial_path(path, checksum(GOOD))
    with serving(host(most=40_000, hangs=True)) as url:
        code = f"fetch(Path({str(path)!r}), Download(1, { ({url: checksum(GOOD)})!r}))"
        process = subprocess.Popen(
            [sys.executable, "-c", f"from macso.data.download import *; {code}"]
        )
        wait_for(lambda: partial.exists() and partial.stat().st_size > 30_000)
        process.kill(), process.wait()
    fetch_from(path, handler := host())
    assert handler.starts[0] > 30_000


def test_the_file_follows_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        fetch_from(tmp_path / "set.tar", host())
    finally:
        os.umask(before)
    assert (tmp_path / "set.tar").stat().st_mode & 0o777 == 0o640
