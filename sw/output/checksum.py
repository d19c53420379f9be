"""Generated Verilog or C that starts with its own checksum, so that no edit is overwritten."""

import hashlib
from pathlib import Path


def with_checksum(source: bytes) -> bytes:
    return _checksum_line(source) + source


def is_unedited(path: Path) -> bool:
    """Whether this file is as `with_checksum` made it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline() == _checksum_line(file.read())


def _checksum_line(source: bytes) -> bytes:
    return f"// SHA-256 of the other lines: {hashlib.sha256(source).hexdigest()}\n".encode()
