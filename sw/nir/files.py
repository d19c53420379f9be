"""NIR files, which are HDF5: reading one within limits, and writing a new one."""

import io
import math
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from segsnn.golden.atomic import atomic_write
from segsnn.golden.errors import InputError
from segsnn.sw.extras import needs_extra
from segsnn.sw.readers.files import reading

with needs_extra("nir", "a NIR file", packages="nir"):
    import nir as nir

MAX_BYTES = 512 * 2**20  # of the file, and of its arrays once they are unpacked
MAX_ENTRIES = 10_000  # groups, arrays and strings
METADATA_KEY = "segsnn"
_BY_NEURON = ("r", "tau", "tau_mem", "tau_syn", "v_leak", "v_reset", "v_threshold")
# Any other filter would have HDF5 look for a plug-in to load.
_FILTERS = {
    h5py.h5z.FILTER_DEFLATE,
    h5py.h5z.FILTER_LZF,
    h5py.h5z.FILTER_SZIP,
    h5py.h5z.FILTER_SHUFFLE,
    h5py.h5z.FILTER_FLETCHER32,
}


@dataclass
class NirFile:
    """A graph with its subgraphs dissolved. `metadata` is the JSON that `export_nir` leaves."""

    nodes: dict[str, Any] = field(default_factory=dict)
    edges: list[tuple[str, str]] = field(default_factory=list)
    metadata: str = "{}"

    def without(self, names: Collection[str]) -> "NirFile":
        nodes = {name: node for name, node in self.nodes.items() if name not in names}
        edges = [edge for edge in self.edges if not any(end in names for end in edge)]
        return NirFile(nodes, edges, self.metadata)


def read_nir(path: Path) -> NirFile:
    """Types are not checked, since exporters write scalars where NIR wants whole arrays."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a' if path.exists() else 'no such'} NIR file")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path}: {size:,} bytes are over the limit of {MAX_BYTES:,}")
    cause = "it is truncated, damaged, or of another kind"
    with reading(path, "a NIR file", cause), h5py.File(path) as file, blaming(path):
        _check_contents(file)
        graph = nir.serialization.hdf2dict(file["node"])
        found = NirFile(metadata=graph.get("metadata", {}).get(METADATA_KEY, "{}"))
        _dissolve(graph, "", found)
        _add_missing_ends(found)
    return found


@contextmanager
def blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before what is wrong with its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def check_new(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and is never overwritten: choose another name")


def write_nir(graph: Any, path: Path) -> None:
    data = io.BytesIO()
    nir.write(data, graph)
    check_new(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as partial:
        partial.write_bytes(data.getvalue())


def _check_contents(file: Any) -> None:
    """Refuse what is too large or leads out of the file, before any array is read."""
    groups, seen, entries, size = [file], {file}, 0, 0
    while groups:
        group = groups.pop()
        for name in group:
            if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                raise InputError(f"{name!r} is a link")
            item = group[name]
            entries += 1
            if isinstance(item, h5py.Group):
                if item in seen:
                    raise InputError(f"{name!r} is a link")
                seen.add(item)
                groups.append(item)
            elif isinstance(item, h5py.Dataset):
                storage = item.id.get_create_plist()
                filters = {storage.get_filter(n)[0] for n in range(storage.get_nfilters())}
                if item.is_virtual or item.external or filters - _FILTERS:
                    raise InputError(f"{item.name!r} needs another file, or a plug-in")
                if item.dtype.kind not in "biufOS":
                    raise InputError(f"{item.name!r} holds neither real numbers nor text")
                size += max(item.size, math.prod(item.chunks or ())) * item.dtype.itemsize
                entries += item.size if item.dtype.hasobject else 0
            if size > MAX_BYTES:
                raise InputError(f"its arrays are over the limit of {MAX_BYTES:,} bytes")
            if entries > MAX_ENTRIES:
                raise InputError(f"it is over the limit of {MAX_ENTRIES:,} entries")


def _dissolve(graph: dict[str, Any], prefix: str, found: NirFile) -> None:
    """Add a graph's nodes and edges to `found`. A subgraph's ports become identities."""
    ports = {}
    for name, fields in graph["nodes"].items():
        kind = fields["type"]
        if prefix + name in found.nodes:
            raise InputError(f"two nodes are named {prefix + name!r}")
        if kind == "NIRGraph":
            _dissolve(fields, f"{prefix}{name}.", found)
            for inner, node in fields["nodes"].items():
                ports[name, node["type"]] = f"{name}.{inner}"
        elif prefix and kind in ("Input", "Output"):
            found.nodes[prefix + name] = nir.Scale(np.ones(()))
        else:
            try:
                found.nodes[prefix + name] = nir.dict2NIRNode(_modernised(fields))
            except Exception as error:  # nir checks with bare assertions
                cause = str(error) or "the type is unknown"
                raise InputError(f"node {prefix + name!r} of type {kind!r}: {cause!r}") from None
    for pair in graph["edges"]:
        source, target = (end.decode() for end in pair)
        source, target = ports.get((source, "Output"), source), ports.get((target, "Input"), target)
        found.edges.append((prefix + source, prefix + target))


def _modernised(fields: dict[str, Any]) -> dict[str, Any]:
    """Early versions of nir wrote no `input_shape`, and one number for all of a node's neurons."""
    if fields["type"] == "Conv2d":
        return {"input_shape": None} | fields
    arrays = {name: np.asarray(fields[name]) for name in _BY_NEURON if name in fields}
    shape = max(((each.size, each.shape) for each in arrays.values()), default=(1, ()))[1]
    return fields | {
        name: np.broadcast_to(each.item(), shape) for name, each in arrays.items() if each.size == 1
    }


def _add_missing_ends(file: NirFile) -> None:
    """Early exporters wrote no `Input` and no `Output`."""
    sources, targets = ({edge[end] for edge in file.edges} for end in range(2))
    firsts, lasts = (sorted(file.nodes.keys() - joined) for joined in (targets, sources))
    kinds = set(map(type, file.nodes.values()))
    if nir.Input not in kinds and len(firsts) == 1 and "input" not in file.nodes:
        shape = file.nodes[firsts[0]].input_type["input"]
        if shape is not None:
            file.nodes["input"] = nir.Input(np.asarray(shape))
            file.edges.append(("input", firsts[0]))
    if nir.Output not in kinds and len(lasts) == 1 and "output" not in file.nodes:
        file.nodes["output"] = nir.Output(np.array([]))
        file.edges.append((lasts[0], "output"))
