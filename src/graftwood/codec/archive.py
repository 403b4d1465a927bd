"""The container: a zip file with a JSON header, and the bytes of the arrays that it describes."""

import io
import json
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graftwood import packing

FORMAT, VERSION = "graftwood", 2
HEADER, ARRAYS = "model.json", "arrays.bin"
PLAIN_DTYPE = re.compile(r"[<|][biufcSUMm][1-9]\d{0,8}(\[\w+\])?")
#: In a zip file. It ends with the lengths of the name and the extra field, which follow it.
ENTRY_HEADER = struct.Struct("<26xHH")

Json = Any


class ModelFileError(ValueError):
    """The file is not a graftwood model, is damaged, or needs a newer release."""


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def whole(value: Json, name: str, least: int = 0, most: int = 2**31 - 1) -> int:
    require(type(value) is int and least <= value <= most, f"{name} cannot be {value!r:.40}")
    return value


@contextmanager
def reading() -> Iterator[None]:
    """Whatever goes wrong in following a file's contents is a fault of the file."""
    try:
        yield
    except ModelFileError, MemoryError:
        raise
    except Exception as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ModelFileError(f"This is not an intact graftwood model: {cause}.") from error


class Writer:
    """Collects arrays while the header is put together."""

    def __init__(self) -> None:
        self._chunks: list[NDArray[np.uint8]] = []
        self._size = 0

    def array(self, array: NDArray) -> Json:
        """Store an array, and return its description for the header."""
        n_bits, codes, literals = 0, np.empty(0, np.uint8), array.reshape(-1)
        if array.dtype in packing.PACKABLE:
            n_bits, codes, literals = packing.pack(np.require(literals, requirements="A"))
        dtype, offset = array.dtype.newbyteorder("<"), self._size
        body = np.ascontiguousarray(literals, dtype).view(np.uint8)
        for chunk in codes, body, np.zeros(-len(body) % 8, np.uint8):
            self._chunks.append(chunk)
            self._size += len(chunk)
        return {
            "dtype": dtype.str,
            "shape": list(array.shape),
            "offset": offset,
            "bits": n_bits,
            "literals": len(literals),
        }

    def finish(self, header: dict[str, Json]) -> bytes:
        """The whole file. The same model always gives the same bytes."""
        header = {"format": FORMAT, "version": VERSION} | header
        text = json.dumps(header, allow_nan=False, separators=(",", ":")).encode()
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(_entry(HEADER, len(text)), text)
            with archive.open(_entry(ARRAYS, self._size), "w") as entry:
                for chunk in self._chunks:
                    entry.write(chunk.data)
        return file.getvalue()


class Stored(NamedTuple):
    """An array as it lies in the file."""

    shape: tuple[int, ...]
    codes: NDArray[np.uint8]
    n_bits: int
    literals: NDArray

    def unpack(self, out: NDArray | None = None) -> NDArray:
        shape, codes, n_bits, literals = self
        values = np.empty(math.prod(shape), literals.dtype) if out is None else out
        if n_bits:
            aligned = literals if literals.flags.aligned else literals.copy()
            packing.unpack(codes, n_bits, aligned, values)
        else:
            values[:] = literals
        return values.reshape(shape)


class Reader:
    """Each value takes a bit of the file or more, and none is read twice: that bounds memory."""

    def __init__(self, content: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            self.header = json.loads(bytes(_read(archive, content, HEADER)))
            require(self.header["format"] == FORMAT, "its header is another program's")
            version = whole(self.header["version"], "the version", 1)
            if version > VERSION:
                raise ModelFileError(
                    f"This model is in format {version}, and this release of graftwood reads "
                    f"formats up to {VERSION}. Please upgrade graftwood."
                )
            self._bytes = np.frombuffer(_read(archive, content, ARRAYS), np.uint8)
        self.n_bytes = self.n_unread = len(self._bytes)

    def array(
        self,
        entry: Json,
        dtype: DTypeLike | None = None,
        shape: tuple[int, ...] | None = None,
        out: NDArray | None = None,
    ) -> NDArray:
        """A new array, or the flat one `out`. It must have this type and shape if given."""
        return self.stored(entry, dtype, shape).unpack(out)

    def stored(self, entry: Json, dtype: DTypeLike | None, shape: tuple[int, ...] | None) -> Stored:
        require(PLAIN_DTYPE.fullmatch(entry["dtype"]), "an array has an unknown type")
        stored = np.dtype(entry["dtype"])
        native = stored.newbyteorder("=")
        require(dtype is None or native == dtype, "an array has the wrong type")
        require(len(entry["shape"]) <= 32, "an array has too many dimensions")
        found = tuple(whole(n, "a length", most=2**62) for n in entry["shape"])
        require(shape in (None, found), f"an array has shape {found}, not {shape}")
        size, n_bits = math.prod(found), whole(entry["bits"], "the width of a code")
        n_literals = whole(entry["literals"], "a count", 0 if n_bits else size, size)

        start = whole(entry["offset"], "an offset", most=self.n_bytes)
        middle = start + packing.n_code_bytes(size, n_bits)
        stop = middle + n_literals * stored.itemsize
        self.n_unread -= stop - start
        require(stop <= self.n_bytes and self.n_unread >= 0, "an array is out of bounds")
        require(start % 8 == 0, "an array is misaligned")
        require(n_bits == 0 or native in packing.PACKABLE, "an array cannot be packed")
        literals = self._bytes[middle:stop].view(stored).astype(native, copy=False)
        return Stored(found, self._bytes[start:middle], n_bits, literals)


def _entry(name: str, size: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.file_size, entry.create_system, entry.external_attr = size, 3, 0o644 << 16
    return entry


def _read(archive: zipfile.ZipFile, content: bytes, name: str) -> memoryview:
    """An entry where it lies, which saves a copy of nearly the whole file."""
    require(name in archive.namelist(), f"it has no {name}")
    entry = archive.getinfo(name)
    require(entry.compress_type == zipfile.ZIP_STORED, f"{name} is compressed")
    archive.open(entry).close()  # which checks the entry's own header
    start = entry.header_offset + ENTRY_HEADER.size
    start += sum(ENTRY_HEADER.unpack_from(content, entry.header_offset))
    body = memoryview(content)[start : start + entry.compress_size][: entry.file_size]
    is_intact = len(body) == entry.file_size and zlib.crc32(body) == entry.CRC
    require(is_intact, f"{name} fails its CRC check")
    return body
