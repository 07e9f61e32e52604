"""JSON files that are written whole or not at all, and read within limits."""

import gzip
import json
import os
import re
import secrets
import shutil
import zlib
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 2**31
MAX_DEPTH = 32
# Models shrink about fivefold, and gzip bombs a thousandfold.
MAX_EXPANSION = 64
_ALWAYS_UNPACKED_BYTES = 2**22

_CHUNK_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
# Possessive, and content with an unclosed string, so that it never backtracks.
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++', re.DOTALL)


def read_json(path: PathLike, *, allow_nan: bool = False) -> Any:
    """Parse a file in any Unicode encoding, gzipped or not; raise ValueError if it is unfit.

    `allow_nan` admits NaN and Infinity, which strict JSON lacks.
    """
    content = _read_bytes(Path(path))
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise ValueError("The file is not JSON: it is not Unicode text.") from None
    del content
    _check_depth(text)
    try:
        return json.loads(
            text,
            object_pairs_hook=_make_object,
            parse_constant=None if allow_nan else _refuse_constant,
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"The file is cut short or is not JSON: {error}.") from None


def write_json(path: PathLike, data: Any) -> None:
    """Replace a file by one that `read_json` accepts, gzipped if its name ends in ".gz"."""
    path, text = Path(path), json.dumps(data, allow_nan=False, separators=(",", ":")) + "\n"
    _check_depth(text)
    content = text.encode()
    _check_size(len(content))
    if path.suffix.lower() == ".gz":
        packed = gzip.compress(content, compresslevel=4, mtime=0)
        if len(content) > _most_unpacked(len(packed)):
            packed = gzip.compress(content, compresslevel=0, mtime=0)
        content = packed
    _replace(path, content)


def _read_bytes(path: Path) -> bytearray:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size)
        is_packed = file.peek(2).startswith(_GZIP_MAGIC)
        stream = gzip.GzipFile(fileobj=file) if is_packed else file
        content = bytearray()
        try:
            while chunk := stream.read(_CHUNK_BYTES):
                content += chunk
                _check_size(len(content))
                if is_packed and len(content) > _most_unpacked(size):
                    raise ValueError(
                        f"The file unpacks to more than {MAX_EXPANSION} times its size. If you "
                        "trust it, unpack it first."
                    )
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"The gzip file is cut short or damaged: {error}.") from None
    return content


def _most_unpacked(size: int) -> int:
    return max(MAX_EXPANSION * size, _ALWAYS_UNPACKED_BYTES)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"A model file holds at most {MAX_BYTES:,} bytes of JSON. Pickle a larger model."
        )


def _check_depth(text: str) -> None:
    """Protect the parser, which recurses until Python's limit, or the stack, is reached."""
    steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
    if any(depth > MAX_DEPTH for depth in accumulate(steps)):
        raise ValueError(f"The JSON is nested more than {MAX_DEPTH} levels deep.")


def _make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = {}
    for key, value in pairs:
        if key in made:
            raise ValueError(f"The JSON has the key {key[:50]!r} twice in one object.")
        made[key] = value
    return made


def _refuse_constant(name: str) -> None:
    raise ValueError(f"The file is not strict JSON: it holds a bare {name}.")


def _replace(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # A pipe or a device must not be renamed over.
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only.")
    temporary = target.with_name(f".skboost-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
