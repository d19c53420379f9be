"""An integer spiking network: the data that the golden model and the core both run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer:
    """One convolution and its neurons. Padding is `dilation * (kernel // 2)` zeros.

    `sources` names the earlier layers whose spikes, summed, are the input: more than one is a
    SEW sum. The first layer has none and reads the pixels. The last has no `threshold`: its
    neurons never fire, and their voltages are the class scores.
    """

    name: str
    sources: tuple[str, ...]
    weight: NDArray[np.int8]  # [out, in, kernel, kernel]
    bias: NDArray[np.int32]  # [out]
    threshold: NDArray[np.int32] | None  # [out]
    stride: int = 1
    dilation: int = 1
    leak_shift: int = 1

    @property
    def channels(self) -> int:
        return int(self.weight.shape[0])

    @property
    def kernel(self) -> int:
        return int(self.weight.shape[2])


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """Layers in an order that puts each after its sources, and what the scores mean."""

    layers: tuple[Layer, ...]
    classes: tuple[str, ...]
    colours: tuple[tuple[int, int, int], ...]
    time_steps: int = 1
    provenance: Mapping[str, str] = field(default_factory=dict)
