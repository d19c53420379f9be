"""The size of a core, and the limits that all sizes share.

A device reports its `Limits`, and the host compiles for them.
"""

from collections.abc import Container
from dataclasses import dataclass

KERNEL = 3
COLOURS = 3
PIXEL_BITS = 8

MIN_SIDE = 16
MAX_WIDTH = 640
MAX_HEIGHT = 440
MAX_CLASSES = 32
MAX_REGIONS = 64
MIN_BOX_SIDE = 4
MAX_REFRESH = 2**16 - 1
MAX_SCALE_SHIFT = 4  # the read-out is at 1/2 to 1/16 of the input
MAX_TIME_STEPS = 4
MAX_DILATION = 4
MAX_LEAK_SHIFT = 2
MAX_SLOTS = 12  # words for each column and time step of a ring
MAX_TASKS = 64
MAX_ENGINES = 4
CARRY_DEPTH = MAX_DILATION * MAX_TIME_STEPS

# With spike input, a job sweeps its row once for each time step.
MAX_SWEEPS = 64
MAX_SWEEP_COLUMNS = 63
SWEEP_NEURONS = 16  # the columns of neurons whose voltages a cluster holds, for all its engines

WEIGHT_BITS = 4
PARAMETER_BITS = KERNEL * WEIGHT_BITS  # a bias or threshold takes the place of three weights
TAP_BITS = 12
CURRENT_BITS = 14
VOLTAGE_BITS = 15
LONG_VOLTAGE_BITS = 17  # on a core with spike input, which has a fraction below them
FRACTION_BITS = 3
SCORE_BITS = 13

MAX_STEM_CHANNELS = 16
STEM_WEIGHT_BITS = 5
STEM_CURRENT_BITS = 18
STEM_VOLTAGE_BITS = 20
STEM_ROW_VALUES = KERNEL * COLOURS  # under one row of the first layer's kernel
PADDING_PIXEL = 128


@dataclass(frozen=True, kw_only=True)
class Limits:
    """One size of the core, by default the largest. Every width and latency follows from it.

    clusters             each has a weight memory and a row of neurons
    engines_per_cluster  each reads three spikes a cycle, through its own port of that memory
    lanes                output channels that an engine adds at once, and spikes in a word
    stem_channels        the most channels of the first layer
    stem_multipliers     nine make two of those channels at a time
    tasks                groups of `lanes` channels in a model, and one more for the upsampler
    weight_words         the depth of a cluster's weight memory
    ring_lines           the depth of the spike memory; a line has three words for each engine
    score_words          the depth of each of the score memory's four banks
    spike_input          1 if it classifies spikes, and its neurons can subtract and decay
    """

    clusters: int = 2
    engines_per_cluster: int = 2
    lanes: int = 32
    stem_channels: int = 16
    stem_multipliers: int = 72
    tasks: int = MAX_TASKS
    weight_words: int = 1024
    ring_lines: int = 2048
    score_words: int = 2048
    spike_input: int = 1

    def __post_init__(self) -> None:
        self._require("clusters", (1, 2), "1 or 2")
        self._require("engines_per_cluster", (1, 2), "1 or 2")
        self._require("lanes", (8, 16, 32), "8, 16 or 32")
        most = min(MAX_STEM_CHANNELS, self.lanes)
        self._require("stem_channels", range(2, most + 1, 2), f"an even number up to {most}")
        pairs = self.stem_channels // 2
        shares = [STEM_ROW_VALUES * n for n in range(1, pairs + 1) if pairs % n == 0]
        self._require("stem_multipliers", shares, f"one of {shares}")
        self._require("tasks", (16, 32, MAX_TASKS), f"16, 32 or {MAX_TASKS}")
        fewest = 3 * self.lanes
        self._require(
            "weight_words",
            range(fewest, 1025, self.lanes),
            f"a multiple of {self.lanes} from {fewest} to 1024",
        )
        most = 8192 // self.engines
        self._require("ring_lines", range(2, most + 1), f"2 to {most}")
        self._require("score_words", [2**n for n in range(5, 12)], "a power of two from 32 to 2048")
        self._require("spike_input", (0, 1), "0 or 1")

    def _require(self, name: str, allowed: Container[int], rule: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, int) or value not in allowed:
            raise ValueError(f"{name} must be {rule}, not {value!r}")

    @property
    def engines(self) -> int:
        return self.clusters * self.engines_per_cluster

    @property
    def banks(self) -> int:
        """Of the spike memory: one for each scanner, so that all can read at once."""
        return self.engines * KERNEL

    @property
    def weight_blocks(self) -> int:
        """In a cluster. A block has a word for each of `lanes` input channels."""
        return self.weight_words // self.lanes

    @property
    def stem_lanes(self) -> int:
        """The channels that the first layer makes at a time."""
        return 2 * self.stem_multipliers // STEM_ROW_VALUES

    @property
    def stem_passes(self) -> int:
        return self.stem_channels // self.stem_lanes

    @property
    def voltage_bits(self) -> int:
        return LONG_VOLTAGE_BITS if self.spike_input else VOLTAGE_BITS

    @property
    def fraction_bits(self) -> int:
        return FRACTION_BITS * self.spike_input

    @property
    def task_bits(self) -> int:
        return (self.tasks - 1).bit_length()

    @property
    def line_bits(self) -> int:
        return (self.ring_lines - 1).bit_length()


CORES = {
    # An ECP5-25F. The spike memory takes the block RAMs that the weights and the link leave.
    "small": Limits(
        clusters=1,
        engines_per_cluster=1,
        lanes=16,
        stem_channels=8,
        stem_multipliers=18,
        tasks=32,
        weight_words=512,
        ring_lines=5120,
        score_words=1024,
        spike_input=0,
    ),
    # An ECP5-45F, or an Artix-7 35T, where spike input would leave no room for a link.
    "medium": Limits(
        clusters=1, stem_multipliers=36, tasks=32, ring_lines=1536, score_words=1024, spike_input=0
    ),
    # An ECP5-85F.
    "full": Limits(),
}
DEFAULT_CORE = "full"
