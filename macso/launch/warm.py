"""On one machine, torch is loaded once, and the jobs that need it are forked from that process.

A job's command still starts as usual. It hands over its arguments, environment and streams, and
waits. Only libraries are loaded beforehand, so each job still reads macso's code for itself.
"""

import atexit
import fcntl
import gc
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from socketserver import BaseRequestHandler, ForkingMixIn, UnixStreamServer

VARIABLE, SERVE = "MACSO_WARM", "--serve"  # the first names the socket
RULES = ("trial", "train", "train_winner", "shift")
LIBRARIES = ("torch._dynamo", "safetensors.torch", "pydantic.main", "scipy.sparse")


def start() -> None:
    """A server that lasts as long as this process. Its folder is closed to other users."""
    folder = tempfile.mkdtemp(prefix="macso-")
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address := f"{folder}/jobs")
        except OSError:  # a long path, or a file system without sockets
            shutil.rmtree(folder)
            return
        listener.listen(1024)
        server = subprocess.Popen(
            [
                sys.executable,
                "-P",
                Path(__file__).parents[1] / "stages/__main__.py",
                SERVE,
                str(listener.fileno()),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # whatever stops it, each job then meets and reports
            pass_fds=[listener.fileno()],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
    os.environ[VARIABLE] = address
    atexit.register(server.communicate)


class _Server(ForkingMixIn, UnixStreamServer):
    max_children, block_on_close = 10_000, False


def serve(listener: int, job: Callable[[], None]) -> None:
    """Until its standard input closes."""

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            server.socket.close()
            _become(self.request, job)

    server = _Server("", Handler, bind_and_activate=False)
    server.socket = socket.socket(fileno=listener)
    try:
        for name in LIBRARIES:
            import_module(name)
        gc.freeze()  # or else each job's collector would touch, and so copy, all of those pages
        while sys.stdin not in select.select([sys.stdin, server], [], [])[0]:
            server.handle_request()
            server.collect_children()
        server.collect_children()
    finally:
        shutil.rmtree(Path(server.socket.getsockname()).parent)


def _become(client: socket.socket, job: Callable[[], None]) -> None:
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv, variables, directory = json.loads(client.makefile().readline())
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(directory)
    # The client sends no more, so a SIGIO means that it is gone. macOS would ignore that signal.
    signal.signal(signal.SIGIO, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    fcntl.fcntl(client, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(client, fcntl.F_SETFL, os.O_ASYNC)
    client.sendall(b"+")
    status = 0
    try:
        job()
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else 1
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
    sys.stdout.flush()
    client.sendall(bytes([status]))


def hand_over() -> None:
    """Returns only if no server has taken the job."""
    if VARIABLE not in os.environ or sys.argv[2] not in RULES:
        return
    with socket.socket(socket.AF_UNIX) as server:
        taken = False
        with suppress(OSError):
            server.connect(os.environ[VARIABLE])
            socket.send_fds(server, [b"+"], [0, 1, 2])
            server.sendall(
                json.dumps([sys.argv, dict(os.environ), str(Path.cwd())]).encode() + b"\n"
            )
            taken = bool(server.recv(1))
        if taken:
            status = server.recv(1)
            sys.exit(status[0] if status else "Error: the job's process was killed")
