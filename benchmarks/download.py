"""A download from a server on loopback, beside curl. macso also checks the file; curl does not."""

import contextlib
import io
import multiprocessing
import os
import subprocess
import tempfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from statistics import median

from harness import parser, seconds, show

from macso.data.download import fetch
from macso.data.formats import Download
from macso.system.files import file_digest


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source: io.BufferedReader, _: object) -> None:
        self.connection.sendfile(source)

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--megabytes", type=int, default=1000)
    options.add_argument("--checksum", choices=["sha256", "md5"], default="sha256")
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        served, target = Path(folder, "served"), Path(folder, "target")
        served.write_bytes(os.urandom(10**6) * given.megabytes)
        server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        multiprocessing.get_context("fork").Process(
            target=server.serve_forever, daemon=True
        ).start()
        url = f"http://127.0.0.1:{server.server_port}/served"
        checksum = f"{given.checksum}:{file_digest(served, given.checksum)}"
        rivals = {
            "curl": partial(subprocess.run, ["curl", "-fso", target, url], check=True),
            "macso": partial(fetch, target, Download(served.stat().st_size, {url: checksum})),
        }
        times: dict[str, list[float]] = {name: [] for name in rivals}
        for _ in range(given.rounds):
            for name, work in rivals.items():
                with contextlib.redirect_stderr(io.StringIO()):
                    times[name].append(seconds(work))
                target.unlink()
    found = {f"{name}_seconds": median(turns) for name, turns in times.items()}
    show(found | {"speedup": found["curl_seconds"] / found["macso_seconds"]}, given.json)


if __name__ == "__main__":
    main()
