"""The tables that a host loads to make the core run a model on a region of one size.

A task is 32 output channels of one layer, and a job is one row of a task. Task 0 is the first
layer, and the last task is the upsampler.
"""

from amaranth import signed
from amaranth.lib import data, enum

from segsnn.hw import limits

TASK_BITS = 6
MAX_TASKS = 2**TASK_BITS
ROW_BITS = 8
COLUMN_BITS = 9
LINE_BITS = 11
BLOCK_BITS = 5

# A task's progress counts its rows, and jumps to this after the last one.
PROGRESS_BITS = ROW_BITS + 1
FINISHED = 2**PROGRESS_BITS - 1

# Weight address n below MAX_TASKS holds task n's biases and thresholds. The first layer keeps
# its own, which leaves a word of zeros for an idle scanner to read.
ZERO_WORD = 0
BIAS_ROW = 0
THRESHOLD_ROW = 1
FIRST_WEIGHT_BLOCK = MAX_TASKS // limits.LANES
WeightWord = data.ArrayLayout(
    data.ArrayLayout(signed(limits.WEIGHT_BITS), limits.KERNEL), limits.LANES
)

# Units take jobs. The engines come first, cluster by cluster.
STEM_UNIT = limits.ENGINES
UPSAMPLER_UNIT = STEM_UNIT + 1
UNITS = UPSAMPLER_UNIT + 1
READOUT_CLUSTER = 0

NEURON_PAUSE = 3  # cycles between two time steps of one neuron
RECIPROCAL_SHIFT = 15
MAX_RING_ROWS = 30
RULES_PER_ENTRY = 4
MAX_RULE_ENTRIES = 512
TASK_STRIDE = 8  # words from one task's entry to the next
STEM_ROW_STRIDE = 32  # words from one kernel row of the first layer's weights to the next
STEM_WEIGHT_OFFSET = 2 ** (limits.STEM_WEIGHT_BITS - 1)  # they are stored unsigned


class Ring(data.Struct):
    """A few rows of spikes in the pool. Row r starts at line `base + r % rows * pitch`."""

    base: LINE_BITS
    pitch: LINE_BITS
    rows: 5
    reciprocal: RECIPROCAL_SHIFT + 1  # of `rows`, rounded up


class Geometry(data.Struct):
    """What every job of a task shares. A ring's row is ordered by column, time step, slot."""

    columns: COLUMN_BITS  # of the input
    last_time: 2
    last_slot: 4
    last_group: 4  # slot s reads weight block `block + s % (last_group + 1)`
    block: BLOCK_BITS
    dilation: 3
    last_carry: 4  # dilation x time steps - 1
    strided: 1
    pointwise: 1  # all three scanners read the centre row
    readout: 1
    leak_shift: 2
    pause: 5  # cycles to rest after each step
    out_slot: 4
    out_slots: 4


SlotMasks = data.ArrayLayout(limits.MAX_SLOTS, limits.KERNEL)


class Task(data.Struct):
    geometry: Geometry
    slot_masks: SlotMasks  # the slots that each scanner reads
    source: Ring
    sink: Ring
    in_rows: ROW_BITS
    last_row: ROW_BITS


class Rule(data.Struct):
    """Holds a task back until `done[other] << other_shift >= (row << own_shift) + offset`."""

    other: TASK_BITS
    other_shift: 1
    own_shift: 1
    offset: signed(6)


class RuleEntry(data.Struct):
    """A task's rules take one entry or several in a row. A rule of all zeros but for a
    task's own number keeps it to one job at a time."""

    rules: data.ArrayLayout(Rule, RULES_PER_ENTRY)
    task: TASK_BITS
    units: UNITS  # those that may run the task
    ends_task: 1


class PixelForm(enum.IntEnum, shape=2):
    """How the words of `SEGMENT` hold a region's pixels."""

    RGB = 0
    YCBCR420 = 1
    COMPACT = 2


class Region(data.Struct):
    """What the first layer and the upsampler know of the region."""

    last_x: 10
    last_y: 9
    last_line_word: 9  # a line of pixels is padded to a multiple of four, three words
    last_task: TASK_BITS
    last_class: 5
    classes: 6
    last_score_column: COLUMN_BITS
    last_score_row: ROW_BITS
    pixel_step: 4  # the width of a pixel, in sixteenths of a score cell
    four_score_rows: 1  # else two
    form: PixelForm
    ycbcr: 1  # three words hold four pixels of each of two lines


class StemNeuron(data.Struct):
    bias: signed(limits.STEM_CURRENT_BITS)  # with the pixels' offset folded in
    threshold: signed(limits.STEM_CURRENT_BITS)


StemNeurons = data.ArrayLayout(StemNeuron, limits.STEM_CHANNELS)

# One pixel's three colours, for each of two channels that share a multiplier.
StemWeights = data.ArrayLayout(data.ArrayLayout(limits.STEM_WEIGHT_BITS, 2), 3)

AXIS_SHIFT = 19


class Axis(data.Struct):
    """Coordinate v lies in part `(v * scale + offset) >> AXIS_SHIFT` of this axis."""

    scale: 18
    offset: 18


BACKLOG_BITS = 16


class PaceSettings(data.Struct):
    first_backlog: BACKLOG_BITS
    most_backlog: BACKLOG_BITS
    most_cluster_backlog: BACKLOG_BITS
    floor: 12
    share_shift: 4  # 1 or more


class TileLayout(data.Struct):
    """Tiles nest in regions."""

    across: Axis
    down: Axis
    last_column: 4  # of the frame's tiles
    last_across: 4  # of a region's
    last_down: 4


class GateLayout(data.Struct):
    across: Axis
    down: Axis
    columns: 7
    last_region: 6
    last_frame: 16  # refresh - 1
    adaptive: 1
    pace: PaceSettings
    tiles: TileLayout
