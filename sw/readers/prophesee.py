"""What a Prophesee `.raw` file says of itself, in its header and its first words."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.text import printable
from segsnn.sw.frames import Size
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.options import Encoding

SENSORS: dict[str, Size] = {  # by a part of the plugin's name
    "gen3": (640, 480),
    "gen4": (1280, 720),
    "imx636": (1280, 720),
    "genx320": (320, 320),
}
EVT2_ONLY = ("hal_plugin_gen3_fx3", "hal_plugin_gen31_fx3", "hal_plugin_gen31_evk2")
VERSIONS: dict[str, Encoding] = {"2": "evt2", "2.0": "evt2", "3": "evt3", "3.0": "evt3"}
OPENING = 2**20  # bytes
TIME_HIGH = 0x8  # in both encodings, the type of the word with the upper bits of the time

_HEADER = re.compile(rb"(?:%[^\0-\10\n]*\n)*?(?:% end\r?\n|(?!%[^\0-\10\n]*\n))")


class Words(NamedTuple):
    """An encoding's words, whose top four bits are their type."""

    dtype: str
    types: tuple[int, ...]  # all but the reserved
    low_time_bits: int

    def split(self, data: bytes) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        """The types and the payloads."""
        size = np.dtype(self.dtype).itemsize
        types, payloads = np.divmod(
            np.frombuffer(data, self.dtype, len(data) // size), 1 << (8 * size - 4)
        )
        return types, payloads

    def fit(self, data: bytes) -> bool:
        types, _ = self.split(data)
        return TIME_HIGH in types and bool(np.isin(types, self.types).mean() > 0.99)


WORDS: dict[Encoding, Words] = {
    "evt2": Words("<u4", (0x0, 0x1, 0x8, 0xA, 0xE, 0xF), 6),
    "evt3": Words("<u2", (0x0, 0x2, 0x3, 0x4, 0x5, 0x6, 0x7, 0x8, 0xA, 0xE, 0xF), 12),
}


class RawHeader(NamedTuple):
    encoding: Encoding
    size: Size | None
    first_time: int  # events that a decoder dates earlier came before any word of time


def read_raw_header(path: Path, given: Encoding | None) -> RawHeader:
    with reading(path, "events"), path.open("rb") as file:
        opening = file.read(OPENING)
    length = match.end() if (match := _HEADER.match(opening)) else 0
    header, data = opening[:length].decode("latin-1").lower(), opening[length:]
    entries = dict(re.findall(r"^% *(\w+) +(.*?)\s*$", header, re.MULTILINE))
    encoding = _encoding(path, _stated_encoding(path, entries), given, data)
    return RawHeader(encoding, _size(entries), _first_time(encoding, data))


def _stated_encoding(path: Path, entries: dict[str, str]) -> Encoding | None:
    version = entries.get("format", "").partition(";")[0].removeprefix("evt") or entries.get("evt")
    if version is None:
        return "evt2" if entries.get("plugin_name") in EVT2_ONLY else None
    if version not in VERSIONS:
        name = "EVT 2.1" if version in ("2.1", "21") else printable(version.upper())
        raise InputError(f"{path} is {name}, which cannot be read: record it as EVT 2 or EVT 3")
    return VERSIONS[version]


def _encoding(path: Path, stated: Encoding | None, given: Encoding | None, data: bytes) -> Encoding:
    if stated:
        if given not in (None, stated):
            raise InputError(f"{Option('encoding', given)}: the header of {path} says {stated}")
        return stated
    # EVT 2 may pass for EVT 3, but EVT 3's low times and columns never pass for EVT 2.
    fitting = next((name for name, words in WORDS.items() if words.fit(data)), None)
    if fitting == (given or "evt3"):
        return given or "evt3"
    if given:
        raise InputError(f"{Option('encoding', given)}: the words of {path} are not of that kind")
    if not fitting:
        raise InputError(f"{path} states no encoding, and holds no events in EVT 3 or EVT 2")
    raise InputError(
        f"{path} states no encoding, and its words are not EVT 3: "
        f"give {Option('encoding', fitting)} if it is that"
    )


def _size(entries: dict[str, str]) -> Size | None:
    stated = entries | dict(re.findall(r"(width|height)=(\d+)", entries.get("format", "")))
    for text in (f"{stated.get('width')}x{stated.get('height')}", stated.get("geometry", "")):
        if match := re.fullmatch(r"(\d+)x(\d+)", text):
            return int(match[1]), int(match[2])
    plugin = entries.get("plugin_name", "")
    return next((size for part, size in SENSORS.items() if part in plugin), None)


def _first_time(encoding: Encoding, data: bytes) -> int:
    types, payloads = WORDS[encoding].split(data)
    high = int(payloads[types == TIME_HIGH][:1].sum())
    if encoding == "evt3" and high >= 0xFFE:  # which faery takes for a step back, and stays at 0
        return 0
    return high << WORDS[encoding].low_time_bits
