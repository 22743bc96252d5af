"""The process behind the stand-in runtime. runtime/worker.cpp starts it and describes the wire."""

import argparse
import gc
import os
import socket
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedRWPair
from pathlib import Path

from opwright.harness.mil import MilError
from opwright.harness.simulators.ane.device import DeviceError, LoadedProgram

_NUMBER = struct.Struct("=Q")


class Worker:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self._folder = folder
        self._options = vars(options)
        self._programs: dict[bytes, LoadedProgram] = {}

    def answer(self, request: list[bytes]) -> list[bytes]:
        """The text of an error, or an empty field and the results."""
        try:
            return [b"", *self._serve(request)]
        except (DeviceError, MilError) as error:
            return [" ".join(str(error).replace("\n  ", "; ").splitlines()).encode()]
        except MemoryError:
            return [b"the simulator is out of memory"]

    def _serve(self, request: list[bytes]) -> list[bytes]:
        match request:
            case [b"folder"]:
                return [os.fsencode(self._folder)]
            case [b"compile", key, identifier, text, *files]:
                weights = dict(zip(map(os.fsdecode, files[::2]), files[1::2], strict=True))
                folder = self._folder / identifier.decode()
                program = LoadedProgram(text, weights, folder, **self._options)
                self._programs[key] = program
                return [b"spills" if program.spills else b"fits"]
            case [b"run", key, output_sizes, *inputs] if key in self._programs:
                return self._programs[key].run(inputs, list(map(int, output_sizes.split())))
            case [b"release", key]:
                self._programs.pop(key, None)
                return []
        raise DeviceError("the program was compiled before this process forked; compile it again")


def _requests(link: BufferedRWPair) -> Iterator[list[bytes]]:
    def read(size: int) -> bytes:
        if len(data := link.read(size)) < size:
            raise EOFError
        return data

    def number() -> int:
        return int(_NUMBER.unpack(read(_NUMBER.size))[0])

    while True:
        yield [read(number()) for _ in range(number())]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("chip")
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("--witnessed-only", action="store_true")
    options = parser.parse_args()
    gc.freeze()  # what the imports made lasts, and would slow each collection
    # A pipe or lock of the client's must not stay open on account of this process.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    with (
        suppress(EOFError, ConnectionError),
        tempfile.TemporaryDirectory(prefix="opwright-ane-") as folder,
        socket.socket(fileno=os.dup(sys.stdout.fileno())).makefile("rwb") as link,
    ):
        worker = Worker(Path(folder), options)
        for request in _requests(link):
            reply = worker.answer(request)
            link.write(_NUMBER.pack(len(reply)))
            for field in reply:
                link.write(_NUMBER.pack(len(field)))
                link.write(field)
            link.flush()


if __name__ == "__main__":
    main()
