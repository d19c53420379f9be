"""The bytes of the accelerator's commands."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segsnn.hw.lib.loader import words_in
from segsnn.hw.protocol import Header, Opcode, Target


def entries(layout: Any, rows: Iterable[Mapping[Any, Any]]) -> bytes:
    """A table of one of the gateware's layouts, each entry padded to whole words."""
    size = 4 * words_in(layout)
    return b"".join(layout.const(row).as_bits().to_bytes(size, "little") for row in rows)


@lru_cache(256)  # Amaranth takes as long over a header as the link over 50 packets
def header(opcode: Opcode, count: int, target: Target = Target.WEIGHTS_00) -> bytes:
    return entries(Header, [{"opcode": opcode, "target": target, "count": count}])


def command(opcode: Opcode, body: bytes = b"", target: Target = Target.WEIGHTS_00) -> bytes:
    return header(opcode, len(body) // 4, target) + body


def load(target: Target, table: bytes) -> bytes:
    return command(Opcode.LOAD, table, target)


@cache
def field_place(struct: Any, name: str) -> tuple[int, int]:
    """A field's offset, and its largest value."""
    field = struct.as_shape()[name]
    return field.offset, 2**field.width - 1


def read_field(struct: Any, name: str, words: NDArray[np.uint32]) -> NDArray[np.integer]:
    offset, most = field_place(struct, name)
    return (words >> offset) & np.uint32(most)
