"""The weight files that BLOBFILE reads."""

import struct
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from opwright.harness.mil.syntax import DTYPES, Array, Program, Type

# Whole files, headers included, by the path that the MIL gives: @model_path/weights/NAME.
Weights = Mapping[str, bytes]

ALIGNMENT = 64
ROOT = "@model_path/"

_FILE_HEADER = struct.Struct("<II56x")  # record count, format version
_RECORD = struct.Struct("<IIQQ40x")  # sentinel, element type, data bytes, data position
_VERSION = 2
_SENTINEL = 0xDEADBEEF
_TYPE_CODES = {"fp16": 1, "fp32": 2, "uint8": 3, "int8": 4, "int16": 6, "uint16": 7, "int32": 14}


def has_record(file: bytes, offset: int) -> bool:
    return offset + _RECORD.size <= len(file) and _RECORD.unpack_from(file, offset)[0] == _SENTINEL


def read_blob(file: bytes, offset: int, declared: Type) -> Array:
    """The tensor whose record stands at `offset`. Raises ValueError."""
    if len(file) < _FILE_HEADER.size or _FILE_HEADER.unpack_from(file)[1] != _VERSION:
        raise ValueError(f"the file has no header of format version {_VERSION}")
    if not has_record(file, offset):
        raise ValueError(f"no record stands at offset {offset}")
    _, code, length, position = _RECORD.unpack_from(file, offset)
    if code != _TYPE_CODES.get(declared.dtype):
        raise ValueError(f"the record's element type {code} is not {declared.dtype}")
    if length != declared.nbytes:
        raise ValueError(f"the record has {length} bytes, but {declared} needs {declared.nbytes}")
    if position + length > len(file):
        raise ValueError(f"the file ends {position + length - len(file)} bytes short of its data")
    elements = np.frombuffer(file, DTYPES[declared.dtype], declared.size, position)
    return elements.reshape(declared.shape)


def blob_file(tensor: Array) -> bytes:
    """A file of one tensor, for BLOBFILE with offset 64."""
    code = {DTYPES[name]: code for name, code in _TYPE_CODES.items()}.get(tensor.dtype)
    if code is None:
        raise ValueError(f"is {tensor.dtype}, but a weight file holds {', '.join(_TYPE_CODES)}")
    record = _RECORD.pack(_SENTINEL, code, tensor.nbytes, _FILE_HEADER.size + _RECORD.size)
    return _FILE_HEADER.pack(1, _VERSION) + record + tensor.tobytes()


def read_weights(program: Program, folder: Path) -> dict[str, bytes]:
    """Those of the program's files that `folder` holds. No path can lead out of it."""
    weights = {}
    for path in {blob.path for _, _, blob in program.blobs() if blob.path.startswith(ROOT)}:
        inner = PurePosixPath(path.removeprefix(ROOT))
        if not inner.is_absolute() and ".." not in inner.parts and (folder / inner).is_file():
            weights[path] = (folder / inner).read_bytes()
    return weights
