"""Loads torch once for all local jobs, which then start as forks of one server process.

Snakemake still starts each job's command. That process is only a client: it sends its arguments,
environment and standard streams to the server, and waits for the exit status. The server has loaded
only libraries, so each job still reads macso's code itself. Without a server, the job simply runs
in the client.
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
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from socketserver import BaseRequestHandler, ForkingMixIn, UnixStreamServer

# This variable holds JSON: the path of the server's socket, for each rule that it serves.
VARIABLE = "MACSO_FORK_SERVER"
SERVE = "--serve"  # the argument with which `macso/stages/__main__.py` becomes the server
RULES = ("trial", "train", "train_winner", "shift")  # Other jobs should not wait for torch to load.
LIBRARIES = ("torch._dynamo", "safetensors.torch", "pydantic.main", "scipy.sparse")


def start(rules: Sequence[str] = RULES, modules: Sequence[str] = LIBRARIES) -> None:
    """Start a server that imports ``modules`` and runs the jobs of ``rules``.

    The server ends when this process does. Other users cannot enter the folder of its socket.
    """
    folder = tempfile.mkdtemp(prefix="macso-")
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address := f"{folder}/jobs")
        except OSError:  # The path is too long, or the file system has no sockets.
            shutil.rmtree(folder)
            return
        listener.listen(1024)
        script = Path(__file__).parents[1] / "stages/__main__.py"
        server = subprocess.Popen(
            [sys.executable, "-P", script, SERVE, str(listener.fileno()), *modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # If an import fails, each job meets and reports that.
            pass_fds=[listener.fileno()],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
    os.environ[VARIABLE] = json.dumps(dict.fromkeys(rules, address))
    atexit.register(server.communicate)


class _Server(ForkingMixIn, UnixStreamServer):
    max_children, block_on_close = 10_000, False


def serve(listener: int, modules: Sequence[str], job: Callable[[], None]) -> None:
    """Import ``modules``, and call ``job`` in a fork for each client, until stdin is closed."""

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            server.socket.close()
            _run_for(self.request, job)

    server = _Server("", Handler, bind_and_activate=False)
    server.socket = socket.socket(fileno=listener)
    try:
        for name in modules:
            import_module(name)
        gc.freeze()  # Otherwise each job's garbage collector would touch, and so copy, every page.
        while sys.stdin not in select.select([sys.stdin, server], [], [])[0]:
            server.handle_request()
            server.collect_children()
        server.collect_children()
    finally:
        shutil.rmtree(Path(server.socket.getsockname()).parent)


def _run_for(client: socket.socket, job: Callable[[], None]) -> None:
    """Take on the client's streams and environment, run the job, and send back its exit status."""
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv, variables, directory = json.loads(client.makefile().readline())
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(directory)
    # The client sends nothing more, so a SIGIO means that it is gone, and the job must end too.
    # That is the signal's default effect on Linux, but macOS would ignore it.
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
    """Let the server run this process's job, and exit with its status. Return if no server does."""
    addresses = json.loads(os.environ.get(VARIABLE, "{}"))
    if not addresses or sys.argv[2] not in addresses:  # The second argument is the job's rule.
        return
    with socket.socket(socket.AF_UNIX) as server:
        taken = False
        with suppress(OSError):
            server.connect(addresses[sys.argv[2]])
            socket.send_fds(server, [b"+"], [0, 1, 2])
            request = json.dumps([sys.argv, dict(os.environ), str(Path.cwd())])
            server.sendall(f"{request}\n".encode())
            taken = bool(server.recv(1))
        if taken:
            status = server.recv(1)
            sys.exit(status[0] if status else "Error: the job's process was killed")
