"""Downloads, from a server on loopback."""

import pytest
from archives import checksum, serve

from macso.data import download
from macso.data.sources import Download
from macso.errors import UserError

GOOD = bytes(range(256)) * 40


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(download.time, "sleep", lambda _: None)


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
    assert {path.name for path in tmp_path.iterdir()} <= {"set.tar.lock"}


def test_a_file_in_place_is_checked(tmp_path):
    (path := tmp_path / "set.tar").write_bytes(GOOD[:99])
    fetch(path, {"set": GOOD}, "set")
    fetch(path, {}, "gone")
    assert path.read_bytes() == GOOD
