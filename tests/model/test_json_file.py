import errno
import gzip
import json
import os
import tracemalloc

import pytest

from skboost.model import json_file
from skboost.model.json_file import read_json, write_json

DATA = {"name": 'größe 東京 \\"[[[' + "[" * 40, "values": [0.1, 1e-300, 2**70, None]}
posix_only = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX files.")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("name", ["model.json", "model", "model.json.gz", "MODEL.GZ"])
def test_a_file_is_compressed_by_its_suffix(name, tmp_path):
    write_json(str(tmp_path / name), DATA)
    unpack = gzip.decompress if name.lower().endswith(".gz") else bytes
    assert json.loads(unpack((tmp_path / name).read_bytes())) == DATA
    assert read_json(tmp_path / name) == DATA


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_any_unicode_encoding_is_read(encoding, path):
    path.write_text(json.dumps(DATA, indent=2, ensure_ascii=False), encoding, newline="\r\n")
    assert read_json(path) == DATA


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "cut short"),
        (b'{"a": [1, 2', "cut short"),
        (b'"' + b'\\"' * 10**6, "cut short"),
        ('"größe"'.encode("cp1252"), "not Unicode"),
        (gzip.compress(b"[1, 2]", mtime=0), 'end its name in ".gz"'),
        (b'{"a": 1, "a": 2}', "'a' twice"),
        (b"[NaN]", "bare NaN"),
        (b"[" * 10**6, "nested too deeply"),
        (b'{"a":' * 10**6, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unfit_file_is_refused_by_its_cause(content, cause, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_json(path)


@pytest.mark.parametrize("end", [b"", b"\xff" * 20])
def test_a_damaged_gzip_file_is_refused(end, tmp_path):
    (tmp_path / "model.gz").write_bytes(gzip.compress(b"[1, 2]")[:10] + end)
    with pytest.raises(ValueError, match="gzip file is cut short or damaged"):
        read_json(tmp_path / "model.gz")


def test_what_is_too_large_is_neither_read_nor_written(path, monkeypatch):
    write_json(path, DATA)
    monkeypatch.setattr(json_file, "MAX_BYTES", 50)
    with pytest.raises(ValueError, match="at most 50 bytes"):
        read_json(path)
    with pytest.raises(ValueError, match="at most 50 bytes"):
        write_json(path, DATA)


def test_a_gzip_bomb_is_refused_before_it_is_unpacked(tmp_path):
    path = tmp_path / "model.json.gz"
    path.write_bytes(gzip.compress(b" " * 2**20) * 200)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="more than 64 times its size"):
            read_json(path)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_repetitive_data_is_not_written_as_a_bomb(tmp_path):
    write_json(tmp_path / "model.gz", "a" * 2**23)
    assert len(read_json(tmp_path / "model.gz")) == 2**23


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(error, path, monkeypatch):
    def fail(descriptor):
        # This is also what a kill would leave: all is written, and the earlier file is untouched.
        assert os.fstat(descriptor).st_size > 50
        assert read_json(path) == "earlier"
        raise error

    write_json(path, "earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        write_json(path, DATA)
    assert read_json(path) == "earlier"
    assert list(path.parent.iterdir()) == [path]


def test_an_absent_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no folder .*absent"):
        write_json(tmp_path / "absent" / "model.json", DATA)


@posix_only
def test_a_link_and_the_permissions_outlive_a_write(path):
    path.touch(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    write_json(link, DATA)
    assert link.is_symlink()
    assert (read_json(path), path.stat().st_mode & 0o777) == (DATA, 0o600)


@posix_only
def test_a_pipe_is_written_to_rather_than_replaced(path):
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        write_json(path, DATA)
        assert json.load(pipe) == DATA
