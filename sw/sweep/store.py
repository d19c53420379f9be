"""Each region's result on disk, so that no region is segmented twice, even after a kill."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.colour import Compact, Ycbcr
from segsnn.golden.errors import InputError
from segsnn.golden.model import Model
from segsnn.sw.device.interface import Device, Image, RegionResult
from segsnn.sw.device.reference import GoldenGates
from segsnn.sw.scoring.metering import MeteredDevice


class RegionStore:
    """Results are found by their pixels. `context` is all else that they depend on."""

    def __init__(self, database: sqlite3.Connection, model: Model, context: str) -> None:
        self._context = hashlib.sha256(f"{context} {model.time_steps}".encode())
        for layer in model.layers:
            shape = (layer.name, layer.sources, layer.stride, layer.dilation, layer.leak_shift)
            # Left out at their defaults, so that older stores keep their keys.
            rare = [(name, getattr(layer, name)) for name in layer.changed("reset", "decay")]
            self._context.update(repr(((*shape, *rare), layer.weight.shape)).encode())
            for array in layer.arrays.values():
                self._context.update(array.tobytes())
        self._database = database
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS regions (key BLOB PRIMARY KEY, mask BLOB, counters TEXT)"
        )
        self._read = lru_cache(64)(self._read_stored)
        self.segmented = 0  # regions that were not there

    def fetch(self, region: Image, device: MeteredDevice) -> tuple[RegionResult, float]:
        digest, shape = self._context.copy(), region.shape[:2]
        for plane in _planes(region):
            digest.update(repr(plane.shape).encode() + plane.tobytes())
        key = digest.digest()
        if not self._database.execute("SELECT 1 FROM regions WHERE key = ?", [key]).fetchone():
            result, seconds = device.measure(region)
            counters = json.dumps([result.synaptic_ops, result.spikes, result.cycles, seconds])
            row = key, zlib.compress(result.mask.tobytes(), 1), counters
            self._database.execute("INSERT OR REPLACE INTO regions VALUES (?, ?, ?)", row)
            self.segmented += 1
        return self._read(key, shape)

    def _read_stored(self, key: bytes, shape: tuple[int, ...]) -> tuple[RegionResult, float]:
        query = "SELECT mask, counters FROM regions WHERE key = ?"
        packed, counters = self._database.execute(query, [key]).fetchone()
        *fields, seconds = json.loads(counters)
        mask = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(shape)
        return RegionResult(mask, *fields), seconds


def _planes(region: Image) -> Sequence[NDArray]:
    if isinstance(region, Compact):  # its words are padded, and so do not show its size
        return region.words, np.array(region.shape)
    return region if isinstance(region, Ycbcr) else [region]


@contextmanager
def open_store(path: Path, model: Model, context: str) -> Iterator[RegionStore]:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            yield RegionStore(database, model, context)
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: {error}") from None


class StoredDevice(MeteredDevice):
    """One run's view of a shared device. That has one gate, so this has the gate's golden twin."""

    def __init__(self, device: Device, store: RegionStore) -> None:
        super().__init__(device)
        gates = GoldenGates()
        self.start_gate, self.decide = gates.start_gate, gates.decide
        self._store, self._meter = store, MeteredDevice(device)

    def measure(self, region: Image) -> tuple[RegionResult, float]:
        return self._store.fetch(region, self._meter)
