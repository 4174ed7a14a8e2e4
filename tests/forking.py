"""Running the command in a fork of a process that has already loaded it, which saves most of a second each time.

It still has its own environment, folder, streams and exit code.
"""

import multiprocessing
import os
import sys
import tempfile
import threading
import time
from pathlib import Path
from subprocess import CompletedProcess

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", "tests.loaded"])


def run(argv, *, cwd, env, stdin, timeout):
    with tempfile.TemporaryDirectory() as folder:
        process = _CONTEXT.Process(target=_be_the_command, args=(argv, cwd, env, stdin, folder))
        process.start()
        process.join(timeout)
        code = process.exitcode
        process.kill()
        assert code is not None, f"{argv} did not end"
        out, err = (Path(folder, name).read_text() for name in ("out", "err"))
    return CompletedProcess(argv, code, out, err)


def _be_the_command(argv, cwd, env, stdin, folder):
    from tests.model import fake_cli

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    time.tzset()
    for descriptor, name in enumerate(("out", "err"), 1):
        os.dup2(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    _pipe_in(stdin.encode())
    sys.argv = argv
    fake_cli.main()


def _pipe_in(data):
    reading, writing = os.pipe()
    sys.stdin.close()
    if reading != 0:
        os.dup2(reading, 0)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115

    def feed():
        with open(writing, "wb") as pipe:
            pipe.write(data)

    feeding = threading.Thread(target=feed, daemon=True)
    feeding.start()
    feeding.join(0.05)  # what fits in the pipe is there before the command starts
