import gzip
import hashlib
import io
import os
import sys
import threading

import pytest

from coalkit.errors import InputError
from coalkit.formats.names import match_names
from coalkit.formats.text import checksum, open_text, regular_file

TEXT = "São Tomé\nline two\n"
PACKED = gzip.compress(TEXT.encode() * 50, mtime=0)


def read_text(path):
    with open_text(path) as stream:
        return stream.read()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_saved_forms_read_alike(tmp_path, pack, encoding, line_end):
    path = tmp_path / "a name with spaces"
    path.write_bytes(pack(TEXT.replace("\n", line_end).encode(encoding)))
    assert read_text(path) == TEXT


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.encode("latin-1"), "not UTF-8"),
        (TEXT.encode("utf-16"), "not UTF-8"),
        (b"BCF\x02\x00\x00", "a BCF file"),
        (gzip.compress(b"\x00\x01", mtime=0), "not UTF-8"),
        (PACKED[:-6], "cut off"),
        (PACKED[:3], "cut off"),
        (PACKED[:14] + b"\xff" * 8 + PACKED[22:], "damaged"),
    ],
)
def test_bad_bytes_are_named(tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=f"bad: .*{cause}"):
        read_text(tmp_path / "bad")


def test_missing_files_and_folders(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            read_text(path)
        assert checksum(path) is None


def test_standard_input_can_be_read_again_and_summed(monkeypatch):
    for content in (PACKED, b"other"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert read_text("-") == read_text("-") == (TEXT * 50 if content is PACKED else "other")
        assert checksum("-") == hashlib.sha256(content).hexdigest()
        assert regular_file("-").read_bytes() == content


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_can_be_read_again_and_summed(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=(PACKED,), daemon=True).start()
    assert read_text(pipe) == read_text(pipe) == TEXT * 50
    assert checksum(pipe) == hashlib.sha256(PACKED).hexdigest()


@pytest.mark.parametrize(
    ("wanted", "known", "expected"),
    [
        (["a", "A"], ["A", "a"], {"a": "a", "A": "A"}),
        (["homo sapiens", "x"], ["Homo_sapiens"], {"homo sapiens": "Homo_sapiens"}),
        (["Tome\u0301"], ["TOM\u00c9"], {"Tome\u0301": "TOM\u00c9"}),
        (["Tome"], ["Tom\u00e9"], {}),
        (["ab"], ["Ab", "AB"], {}),
        (["a", "A"], ["A"], {"A": "A"}),
        (["01"], ["1"], {}),
    ],
)
def test_names_match_exactly_or_without_ambiguity(wanted, known, expected):
    assert match_names(iter(wanted), iter(known)) == expected
