"""Worker processes, so that a crash or a hang costs one job and is reported as its failure."""

import os
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from opwright.harness.results import Outcome, Result
from opwright.harness.suites import Job

_OUTPUT_TAIL_BYTES = 3000


class Worker:
    """Runs jobs one at a time. After a job raises, crashes or hangs, it is no longer `alive`."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.jobs_done = 0
        self._connection, far_end = Pipe()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-X", "faulthandler", "-m", __name__, str(far_end.fileno())],
                env={**os.environ, **environment},
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, timeout_s: float) -> Iterator[Result]:
        self.jobs_done += 1
        start = self._output.seek(0, os.SEEK_END)
        try:
            self._connection.send(job.run)
            while self._connection.poll(timeout_s):
                if (result := self._connection.recv()) is None:
                    return
                yield result
            cause = f"hung: no result for {timeout_s:g} s"
            self.kill()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            cause = f"crashed: {signal.strsignal(-status)}" if status < 0 else "stopped early"
        self._output.seek(start)
        output = self._output.read()[-_OUTPUT_TAIL_BYTES:].decode(errors="replace")
        yield Result(job.subject, Outcome.FAILED, f"the worker {cause}\n{output}".strip())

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


def _serve(connection: Connection) -> None:
    while True:
        try:
            run = connection.recv()
        except EOFError:
            return
        try:
            for result in run():
                connection.send(result)
        except Exception:
            # The device's state is unknown now: a CUDA fault, for one, spoils its context.
            sys.exit(traceback.format_exc())
        connection.send(None)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
