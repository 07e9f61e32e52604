"""XGBoost's binary JSON, in which a number of an array takes only its own bytes."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

_MARKERS = {"float32": b"d", "int8": b"i", "uint8": b"U", "int32": b"l", "int64": b"L"}


def encode(value: Any) -> Iterator[bytes]:
    """Yield the pieces of a dict, string, integer, array, or any iterable of those."""
    if isinstance(value, dict):
        yield b"{"
        for key, item in value.items():
            yield _text(key)
            yield from encode(item)
        yield b"}"
    elif isinstance(value, str):
        yield b"S" + _text(value)
    elif isinstance(value, int):
        yield _integer(value)
    elif isinstance(value, np.ndarray):
        yield b"[$" + _MARKERS[value.dtype.name] + b"#" + _integer(len(value))
        yield value.astype(value.dtype.newbyteorder(">")).tobytes()
    else:
        yield b"["
        for item in value:
            yield from encode(item)
        yield b"]"


def _integer(value: int) -> bytes:
    return struct.pack(">cq", b"L", value)


def _text(text: str) -> bytes:
    return _integer(len(encoded := text.encode())) + encoded
