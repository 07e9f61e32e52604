"""JSON files that are written whole or not at all, and read within limits."""

import gzip
import json
import os
import secrets
import shutil
import zlib
from pathlib import Path
from typing import Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 2**31
# gzip shrinks a model about fivefold. A file made to exhaust memory shrinks a thousandfold.
MAX_EXPANSION = 64
_ALWAYS_UNPACKED_BYTES = 2**22


def read_json(path: PathLike, *, allow_nan: bool = False) -> Any:
    """Parse a file; raise ValueError if it is unfit. `allow_nan` admits NaN and Infinity."""
    on_constant = float if allow_nan else _refuse_constant
    try:
        return json.loads(
            read_bytes(path), object_pairs_hook=_make_object, parse_constant=on_constant
        )
    except UnicodeDecodeError:
        raise ValueError(
            "The file is not JSON: it is not Unicode text. If it is compressed, end its name in "
            '".gz".'
        ) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"The file is cut short or is not JSON: {error}.") from None
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None


def write_json(path: PathLike, data: Any) -> None:
    """Replace a file by one that `read_json` accepts, gzipped if its name ends in ".gz"."""
    content = (json.dumps(data, allow_nan=False, separators=(",", ":")) + "\n").encode()
    _check_size(len(content))
    if _is_packed(path):
        packed = gzip.compress(content, compresslevel=4, mtime=0)
        if len(content) > _most_unpacked(len(packed)):
            packed = gzip.compress(content, compresslevel=0, mtime=0)
        content = packed
    _replace(Path(path), content)


def read_bytes(path: PathLike) -> bytes:
    """Return a file's content, unpacked if its name ends in ".gz", unless it is too large."""
    _check_size(size := Path(path).stat().st_size)
    if not _is_packed(path):
        return Path(path).read_bytes()
    try:
        with gzip.open(path) as file:
            content = file.read(min(_most_unpacked(size), MAX_BYTES) + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"The gzip file is cut short or damaged: {error}.") from None
    _check_size(len(content))
    if len(content) > _most_unpacked(size):
        raise ValueError(
            f"The file unpacks to more than {MAX_EXPANSION} times its size. If you trust it, "
            "unpack it first."
        )
    return content


def _is_packed(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def _most_unpacked(size: int) -> int:
    return max(MAX_EXPANSION * size, _ALWAYS_UNPACKED_BYTES)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"A model file holds at most {MAX_BYTES:,} bytes of JSON. Pickle a larger model."
        )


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
