"""Worker processes, so that a crash or a hang costs one job and is reported as its failure."""

import gc
import os
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import TypeVar

from opwright.generator.formula.reference import BadReferenceError

Item = TypeVar("Item")

# Where the harness fills the cores itself, the threads of NumPy's BLAS only get in the way.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
HUNG = "hung: no result"

_SERVE = f"from {__name__} import serve; serve()"
_OUTPUT_TAIL_BYTES = 3000


class WorkerLostError(Exception):
    """A job raised, crashed or hung. The message names the cause in its first line."""


class Worker:
    """Runs jobs one at a time. After a job raises, crashes or hangs, it is no longer `alive`."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.jobs_done = 0
        self._connection, far_end = Pipe()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-X", "faulthandler", "-c", _SERVE, str(far_end.fileno())],
                env={**os.environ, **environment},
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def stream(self, run: Callable[[], Iterable[Item]], timeout_s: float) -> Iterator[Item]:
        """Calls `run` in the worker, and passes on what it yields."""
        self.jobs_done += 1
        start = self._output.seek(0, os.SEEK_END)
        try:
            self._connection.send(run)
            while self._connection.poll(timeout_s):
                if (item := self._connection.recv()) is None:
                    return
                if isinstance(item, WorkerLostError):
                    self.kill()  # a CUDA fault, for one, spoils the context
                    raise item
                yield item
            cause = f"{HUNG} for {timeout_s:g} s"
            self.kill()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            cause = f"crashed: {signal.strsignal(-status)}" if status < 0 else "stopped early"
        self._output.seek(start)
        output = self._output.read()[-_OUTPUT_TAIL_BYTES:].decode(errors="replace")
        raise WorkerLostError(f"the worker {cause}\n{output}".strip())

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """Lets the worker exit by itself, so that it cleans up and a sanitizer has its say."""
        self._connection.close()
        try:
            self._process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            self.kill()
        self._output.close()


class WorkerPool:
    """Runs jobs side by side. A worker starts when a job needs it, and a lost one is replaced."""

    def __init__(self, size: int, environment: Mapping[str, str], timeout_s: float) -> None:
        self._environment, self._timeout_s = environment, timeout_s
        self._threads = ThreadPoolExecutor(size)
        self._workers: dict[int, Worker] = {}  # by the thread that waits for it

    def map(
        self, jobs: Iterable[Callable[[], Iterable[Item]]]
    ) -> list[list[Item] | WorkerLostError]:
        """What each job yields, or why it was lost."""
        return list(self._threads.map(self._run, jobs))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        with ThreadPoolExecutor(len(self._workers) or 1) as closers:
            closers.map(Worker.close, self._workers.values())

    def _run(self, job: Callable[[], Iterable[Item]]) -> list[Item] | WorkerLostError:
        thread = threading.get_ident()
        if thread not in self._workers:
            self._workers[thread] = Worker(self._environment)
        try:
            return list(self._workers[thread].stream(job, self._timeout_s))
        except WorkerLostError as error:
            self._workers.pop(thread).close()
            return error


def serve() -> None:
    connection = Connection(int(sys.argv[1]))
    # The first job brings the imports, whose objects last. Collecting among them is slow.
    gc.disable()
    while True:
        try:
            run = connection.recv()
        except EOFError:
            return
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        try:
            for item in run():
                connection.send(item)
        except BadReferenceError as error:
            connection.send(WorkerLostError(str(error)))
        except Exception as error:
            connection.send(WorkerLostError(f"{error!r}\n{traceback.format_exc()}"))
        else:
            connection.send(None)
