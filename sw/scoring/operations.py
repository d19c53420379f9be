"""The paper's operation counts (its Eq. 4 and 5), and an energy estimate from them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from segsnn.golden.gate import Box
from segsnn.golden.model import Model, layer_scales

ADD_PJ, MULTIPLY_ADD_PJ = 0.9, 4.6
ENERGY_METHOD = (
    f"{ADD_PJ} pJ for each ACC, and {MULTIPLY_ADD_PJ} pJ for each MAC and each product of a pixel: "
    "32-bit float at 45 nm, from Horowitz, ISSCC 2014. It leaves out memory, and is not the "
    "FPGA's energy"
)


def count_operations(model: Model, views: Sequence[Box], spikes: Mapping[str, int]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for counts in operations_by_layer(model, views, spikes).values():
        totals.update(counts)
    return totals


def operations_by_layer(
    model: Model, views: Sequence[Box], spikes: Mapping[str, int]
) -> dict[str, Counter[str]]:
    """For passes over `views` that gave `spikes`.

    The equations know only spikes, so the first layer's products are counted apart.
    """
    counts: dict[str, Counter[str]] = {}
    for layer, scale in zip(model.layers, layer_scales(model.layers).values(), strict=True):
        cells = sum((-(v.x1 - v.x0) // scale) * (-(v.y1 - v.y0) // scale) for v in views)
        updates = model.time_steps * layer.channels * cells
        arriving = sum(spikes[source] for source in layer.sources)
        synapses = arriving * layer.kernel**2 * layer.channels // layer.stride**2
        counts[layer.name] = Counter(
            acc=synapses + updates + spikes[layer.name],
            mac=updates,
            pixel_mac=0 if layer.sources else cells * layer.weight.size,
            spikes=spikes[layer.name],
            chances_to_fire=0 if layer.threshold is None else updates,
        )
    return counts


def energy_mj(totals: Mapping[str, float]) -> float:
    return (ADD_PJ * totals["acc"] + MULTIPLY_ADD_PJ * (totals["mac"] + totals["pixel_mac"])) / 1e9
