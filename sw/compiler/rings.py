"""Lays out the pool: a ring of rows for each set of layers that are summed together."""

from dataclasses import dataclass

from segsnn.golden.errors import InputError
from segsnn.golden.model import Layer, Model, layer_scales
from segsnn.hw.limits import MAX_SLOTS, POOL_BANKS
from segsnn.hw.program import MAX_RING_ROWS
from segsnn.sw.compiler.tasks import groups_of

SPARE_ROWS = 8  # past this, more rows no longer let more jobs run side by side


def reach(layer: Layer) -> int:
    """How many rows above and below its centre a layer reads."""
    return layer.dilation * (layer.kernel // 2)


def cells(pixels: int, scale: int) -> int:
    return -(-pixels // scale)


@dataclass(eq=False)
class Ring:
    """The layers take turns in each column, one slot for each group of channels."""

    layers: list[Layer]
    pitch: int = 0
    rows: int = 0
    base: int = 0

    @property
    def groups(self) -> int:
        return groups_of(self.layers[0].channels)

    @property
    def slots(self) -> int:
        return len(self.layers) * self.groups

    def slots_of(self, name: str) -> range:
        first = [layer.name for layer in self.layers].index(name) * self.groups
        return range(first, first + self.groups)


def plan_rings(model: Model, width: int, height: int, lines: int) -> dict[str, Ring]:
    """Each spiking layer's ring. Lines that are left over make the rings longer."""
    by_name = _share_rings(model)
    rings = list(dict.fromkeys(by_name.values()))
    scales, live = layer_scales(model.layers), _live_rows(model, height)
    for ring in rings:
        name = ring.layers[0].name
        ring.pitch = cells(cells(width, scales[name]) * model.time_steps * ring.slots, POOL_BANKS)
        ring.rows = max(live[layer.name] for layer in ring.layers)
        if ring.rows > MAX_RING_ROWS:
            raise InputError(
                f"layer {name!r}: its spikes must be kept for {ring.rows} rows, "
                f"and a ring holds {MAX_RING_ROWS}"
            )

    spare = lines - sum(ring.rows * ring.pitch for ring in rings)
    if spare < 0:
        largest = max(rings, key=lambda ring: ring.rows * ring.pitch)
        raise InputError(
            f"layer {largest.layers[0].name!r}: the spike memory is full; at {width} pixels across "
            f"the rings take {lines - spare} of {lines} lines, and this one "
            f"{largest.rows * largest.pitch}"
        )
    for _ in range(SPARE_ROWS):
        for ring in rings:
            if ring.pitch <= spare and ring.rows < MAX_RING_ROWS:
                ring.rows += 1
                spare -= ring.pitch
    base = 0
    for ring in rings:
        ring.base = base
        base += ring.rows * ring.pitch
    return by_name


def _share_rings(model: Model) -> dict[str, Ring]:
    rings = {layer.name: Ring([layer]) for layer in model.layers[:-1]}
    for reader in model.layers[1:]:
        shared = rings[reader.sources[0]]
        for source in reader.sources:
            if rings[source] is not shared:
                shared.layers += rings[source].layers
                rings |= {layer.name: shared for layer in shared.layers}
        if shared.slots > MAX_SLOTS:
            raise InputError(
                f"layer {reader.name!r}: the layers summed into its input have {shared.slots} "
                f"groups of 32 channels between them, and a ring holds {MAX_SLOTS}"
            )
    return rings


def _live_rows(model: Model, height: int) -> dict[str, int]:
    """The most rows of each layer that are in use at once, if each is made only on demand.

    With rings this long that order obeys every rule. Running a job never holds another back,
    so then no order that the scheduler may take can deadlock.
    """
    layers = {layer.name: layer for layer in model.layers}
    rows = {name: cells(height, scale) for name, scale in layer_scales(model.layers).items()}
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
