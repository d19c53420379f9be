"""Lays out the spike memory: a ring of rows for each set of layers that are summed together."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from segsnn.golden.model import Layer, Model
from segsnn.hw.limits import MAX_SLOTS, Limits
from segsnn.hw.program import MAX_RING_ROWS
from segsnn.sw.compiler.graph import core_layers, named
from segsnn.sw.compiler.sizes import ceil_div, reach

SPARE_ROWS = 8  # past this, more rows no longer let more jobs run side by side
STEM_LEAD = 2  # rows that the first layer gets before all others, to run on while they are read


@dataclass(eq=False)
class Ring:
    """The layers take turns in each column, one slot for each group of channels.

    Under a pool they do so for each of its four neurons, column by column. Readers then sum those
    as they sum layers, and a row of neurons is still written at even distances.
    """

    layers: list[Layer]
    groups: int  # of each layer
    pitch: int = 0  # lines from one row to the next
    rows: int = 0
    rows_at_once: int = 1  # that it grows by: two keep even rows and odd rows apart
    base: int = 0

    @property
    def lines(self) -> int:
        return self.rows * self.pitch

    @property
    def slots(self) -> int:
        return self.layers[0].pool ** 2 * len(self.layers) * self.groups

    def slots_of(self, name: str) -> list[int]:
        first = [layer.name for layer in self.layers].index(name) * self.groups
        starts = range(first, self.slots, len(self.layers) * self.groups)
        return [start + group for start in starts for group in range(self.groups)]


def shortest_rings(
    model: Model, limits: Limits, width: int, height: int, halved: Collection[str] = ()
) -> dict[str, Ring]:
    """Each spiking layer's ring, with the fewest rows that do and as yet no place.

    The layers named in `halved` write their even and odd rows from two tasks.
    """
    layers, sizes = core_layers(model), model.map_sizes(height, width)
    by_name, live = _share_rings(layers, limits.lanes), _live_rows(layers, sizes)
    for name, ring in by_name.items():
        columns = sizes[name][1] + model.classifies  # a sweep has a spare one
        ring.pitch = ceil_div(columns * model.time_steps * ring.slots, limits.banks)
        ring.rows_at_once = 2 if name in halved else ring.rows_at_once
        ring.rows = ceil_div(max(ring.rows, live[name]), ring.rows_at_once) * ring.rows_at_once
    return by_name


def lines_of(rings: dict[str, Ring]) -> int:
    return sum(ring.lines for ring in set(rings.values()))


def ring_obstacles(by_name: dict[str, Ring], limits: Limits, when: str) -> Iterator[str]:
    """`when` says at what size of input these are the rings."""
    rings = list(dict.fromkeys(by_name.values()))
    for ring in rings:
        if ring.slots > MAX_SLOTS:
            yield (
                f"{named(ring.layers[0])}: with the layers summed with it and any pool, it has "
                f"{ring.slots} groups of {limits.lanes} channels, and a ring holds {MAX_SLOTS}"
            )
        if ring.rows > MAX_RING_ROWS:
            yield (
                f"{named(ring.layers[0])}: its spikes must be kept for {ring.rows} rows, "
                f"and a ring holds {MAX_RING_ROWS}"
            )
    if lines_of(by_name) > limits.ring_lines:
        largest = max(rings, key=lambda ring: ring.lines)
        yield (
            f"{named(largest.layers[0])}: the spike memory is full; {when} the rings take "
            f"{lines_of(by_name)} of {limits.ring_lines} lines, and this one {largest.lines}"
        )


def plan_rings(
    model: Model, limits: Limits, width: int, height: int, halved: Collection[str] = ()
) -> dict[str, Ring]:
    """Each spiking layer's ring. Lines that are left over make the rings longer."""
    by_name = shortest_rings(model, limits, width, height, halved)
    rings = list(dict.fromkeys(by_name.values()))
    spare, sizes = limits.ring_lines - lines_of(by_name), model.map_sizes(height, width)
    for ring in rings[:1] * STEM_LEAD + rings * SPARE_ROWS:
        more = ring.rows_at_once
        # A classifier's rings start again with each region, and so need never hold more than one.
        useless = model.classifies and ring.rows > sizes[ring.layers[0].name][0]
        if more * ring.pitch <= spare and ring.rows + more <= MAX_RING_ROWS and not useless:
            ring.rows += more
            spare -= more * ring.pitch
    base = 0
    for ring in rings:
        ring.base = base
        base += ring.lines
    return by_name


def _share_rings(layers: tuple[Layer, ...], lanes: int) -> dict[str, Ring]:
    rings = {each.name: Ring([each], ceil_div(each.channels, lanes)) for each in layers[:-1]}
    for reader in layers[1:]:
        shared = rings[reader.sources[0]]
        for source in reader.sources:
            if rings[source] is not shared:
                shared.layers += rings[source].layers
                rings |= {layer.name: shared for layer in shared.layers}
    return rings


def _live_rows(ordered: tuple[Layer, ...], sizes: dict[str, tuple[int, int]]) -> dict[str, int]:
    """The most rows of each layer that are in use at once, if each is made only on demand.

    With rings this long that order obeys every rule. Running a job never holds another back,
    so then no order that the scheduler may take can deadlock.
    """
    layers = {layer.name: layer for layer in ordered}
    rows = {layer.name: sizes[layer.name][0] * layer.pool for layer in ordered}
    readers = {name: [r for r in ordered if name in r.sources] for name in layers}
    done, live = dict.fromkeys(layers, 0), dict.fromkeys(layers, 1)

    def centre(layer: Layer) -> int:
        """The input's row under the layer's next one."""
        return layer.origin[0] + done[layer.name] * layer.stride

    def make(name: str, count: int) -> None:
        layer = layers[name]
        while done[name] < min(count * layer.pool, rows[name]):
            for source in reversed(layer.sources):
                make(source, centre(layer) + reach(layer) + 1)
            done[name] += 1
            for reader in readers[name]:
                if done[reader.name] < rows[reader.name]:
                    oldest = centre(reader) - reach(reader)
                    live[name] = max(live[name], ceil_div(done[name], layer.pool) - oldest)

    for name in reversed(layers):
        make(name, rows[name])
    return live
