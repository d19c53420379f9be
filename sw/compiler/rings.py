"""Lays out the spike memory: a ring of rows for each set of layers that are summed together."""

from dataclasses import dataclass

from segsnn.golden.errors import InputError
from segsnn.golden.model import Layer, Model, layer_scales
from segsnn.hw.limits import MAX_SLOTS, Limits
from segsnn.hw.program import MAX_RING_ROWS
from segsnn.sw.compiler.sizes import ceil_div, reach

SPARE_ROWS = 8  # past this, more rows no longer let more jobs run side by side
STEM_LEAD = 2  # rows that the first layer gets before all others, to run on while they are read


@dataclass(eq=False)
class Ring:
    """The layers take turns in each column, one slot for each group of channels."""

    layers: list[Layer]
    groups: int  # of each layer
    pitch: int = 0  # lines from one row to the next
    rows: int = 0
    base: int = 0

    @property
    def lines(self) -> int:
        return self.rows * self.pitch

    @property
    def slots(self) -> int:
        return len(self.layers) * self.groups

    def slots_of(self, name: str) -> range:
        first = [layer.name for layer in self.layers].index(name) * self.groups
        return range(first, first + self.groups)


def shortest_rings(model: Model, limits: Limits, width: int, height: int) -> dict[str, Ring]:
    """Each spiking layer's ring, with the fewest rows that do and as yet no place."""
    by_name = _share_rings(model, limits.lanes)
    scales, live = layer_scales(model.layers), _live_rows(model, height)
    for name, ring in by_name.items():
        words = ceil_div(width, scales[name]) * model.time_steps * ring.slots
        ring.pitch, ring.rows = ceil_div(words, limits.banks), max(ring.rows, live[name])
        if ring.rows > MAX_RING_ROWS:
            raise InputError(
                f"layer {name!r}: its spikes must be kept for {ring.rows} rows, "
                f"and a ring holds {MAX_RING_ROWS}"
            )
    return by_name


def lines_of(rings: dict[str, Ring]) -> int:
    return sum(ring.lines for ring in set(rings.values()))


def plan_rings(model: Model, limits: Limits, width: int, height: int) -> dict[str, Ring]:
    """Each spiking layer's ring. Lines that are left over make the rings longer."""
    by_name = shortest_rings(model, limits, width, height)
    rings = list(dict.fromkeys(by_name.values()))
    spare = limits.ring_lines - lines_of(by_name)
    if spare < 0:
        largest = max(rings, key=lambda ring: ring.lines)
        raise InputError(
            f"layer {largest.layers[0].name!r}: the spike memory is full; at {width} pixels across "
            f"the rings take {lines_of(by_name)} of {limits.ring_lines} lines, and this one "
            f"{largest.lines}"
        )
    for ring in rings[:1] * STEM_LEAD + rings * SPARE_ROWS:
        if ring.pitch <= spare and ring.rows < MAX_RING_ROWS:
            ring.rows += 1
            spare -= ring.pitch
    base = 0
    for ring in rings:
        ring.base = base
        base += ring.lines
    return by_name


def _share_rings(model: Model, lanes: int) -> dict[str, Ring]:
    rings = {each.name: Ring([each], ceil_div(each.channels, lanes)) for each in model.layers[:-1]}
    for reader in model.layers[1:]:
        shared = rings[reader.sources[0]]
        for source in reader.sources:
            if rings[source] is not shared:
                shared.layers += rings[source].layers
                rings |= {layer.name: shared for layer in shared.layers}
        if shared.slots > MAX_SLOTS:
            raise InputError(
                f"layer {reader.name!r}: the layers summed into its input have {shared.slots} "
                f"groups of {lanes} channels between them, and a ring holds {MAX_SLOTS}"
            )
    return rings


def _live_rows(model: Model, height: int) -> dict[str, int]:
    """The most rows of each layer that are in use at once, if each is made only on demand.

    With rings this long that order obeys every rule. Running a job never holds another back,
    so then no order that the scheduler may take can deadlock.
    """
    layers = {layer.name: layer for layer in model.layers}
    rows = {name: ceil_div(height, scale) for name, scale in layer_scales(model.layers).items()}
    readers = {name: [r for r in model.layers if name in r.sources] for name in layers}
    done, live = dict.fromkeys(layers, 0), dict.fromkeys(layers, 1)

    def make(name: str, count: int) -> None:
        layer = layers[name]
        while done[name] < min(count, rows[name]):
            for source in reversed(layer.sources):
                make(source, done[name] * layer.stride + reach(layer) + 1)
            done[name] += 1
            for reader in readers[name]:
                if done[reader.name] < rows[reader.name]:
                    oldest = done[reader.name] * reader.stride - reach(reader)
                    live[name] = max(live[name], done[name] - oldest)

    for name in reversed(layers):
        make(name, rows[name])
    return live
