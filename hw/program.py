"""The tables that a host loads to make the core run a model on a region of one size.

A task is one group of a layer's output channels, as many as the core has lanes, and a job is one
row of a task. Task 0 is the first layer, and the last task is the upsampler. The layouts that
depend on the core's size are functions of its `Limits`.
"""

from collections.abc import Mapping

from amaranth import signed
from amaranth.hdl import ShapeLike
from amaranth.lib import data, enum
from amaranth.utils import ceil_log2

from segsnn.hw.limits import (
    CARRY_DEPTH,
    COLOURS,
    KERNEL,
    MAX_CLASSES,
    MAX_DILATION,
    MAX_HEIGHT,
    MAX_LEAK_SHIFT,
    MAX_SCALE_SHIFT,
    MAX_SLOTS,
    MAX_STEM_CHANNELS,
    MAX_SWEEP_COLUMNS,
    MAX_SWEEPS,
    MAX_TASKS,
    MAX_TIME_STEPS,
    MAX_WIDTH,
    STEM_CURRENT_BITS,
    STEM_WEIGHT_BITS,
    WEIGHT_BITS,
    Limits,
)

# No layer is larger than the first, whose stride is 2. A job runs a dilation past its row's end.
MAX_ROWS = MAX_HEIGHT // 2
MAX_COLUMNS = MAX_WIDTH // 2
ROW_BITS = MAX_ROWS.bit_length()
COLUMN_BITS = (MAX_COLUMNS + MAX_DILATION).bit_length()

ZERO_WORD = 0  # of the weight memory, which a scanner with no spike reads
BIAS_ROW, THRESHOLD_ROW = 0, 1  # the kernel rows that hold these, at a task's `parameter_word`
READOUT_CLUSTER = 0  # the one that is wired to the upsampler

NEURON_PAUSE = 3  # cycles between two time steps of one neuron
DECAY_PHASE_BITS = 4  # a decay is a mean `decay_level`, with these bits of fraction
RULE_OFFSET_BITS = 6
MAX_RING_ROWS = 2 ** (RULE_OFFSET_BITS - 1) - 2  # so that a rule's offset can span a ring
PROGRESS_BITS = RULE_OFFSET_BITS  # of a task's count of rows: no rule spans more, so it may wrap
REGION_NUMBER_BITS = 2  # a task is in one of two regions, or waits for a third
MAX_RULE_ENTRIES = 512
TASK_STRIDE = 8  # words from one task's entry to the next
STEM_WEIGHT_OFFSET = 2 ** (STEM_WEIGHT_BITS - 1)  # they are stored unsigned

SlotMasks = data.ArrayLayout(MAX_SLOTS, KERNEL)  # the slots that each scanner reads


def stem_unit(limits: Limits) -> int:
    """Units take jobs: the engines, cluster by cluster, then the first layer and the upsampler."""
    return limits.engines


def upsampler_unit(limits: Limits) -> int:
    return stem_unit(limits) + 1


def unit_count(limits: Limits) -> int:
    return upsampler_unit(limits) + 1


def weight_word_layout(limits: Limits) -> data.ArrayLayout:
    """What one spike adds under one kernel row: a weight for each lane and horizontal tap."""
    return data.ArrayLayout(data.ArrayLayout(signed(WEIGHT_BITS), KERNEL), limits.lanes)


def move_fields(limits: Limits) -> dict[str, range]:
    """A distance in the spike memory, of at most a column's words."""
    return {"step_lines": range(MAX_SLOTS // limits.banks + 1), "step_banks": range(limits.banks)}


def with_spike_input(limits: Limits, fields: Mapping[str, ShapeLike]) -> dict[str, ShapeLike]:
    """On a core without spike input these fields have no bits, and so read as zero."""
    return {name: shape if limits.spike_input else 0 for name, shape in fields.items()}


def geometry_layout(limits: Limits) -> data.StructLayout:
    """What every job of a task shares. A ring's row is ordered by column, time step, slot."""
    return data.StructLayout(
        {
            "columns": COLUMN_BITS,  # of the input
            "last_time": range(MAX_TIME_STEPS),
            "last_slot": range(MAX_SLOTS),
            # Slot s reads weight block `block + s % (last_group + 1)`.
            "last_group": range(MAX_SLOTS),
            "block": range(limits.weight_blocks),
            "parameter_word": range(limits.weight_words),
            "dilation": range(MAX_DILATION + 1),
            "last_carry": range(CARRY_DEPTH),  # dilation x time steps - 1
            "strided": 1,
            "pointwise": 1,  # all three scanners read the centre row
            "readout": 1,
            "leak_shift": range(MAX_LEAK_SHIFT + 1),
            "pause": range(limits.lanes),  # cycles to rest after each step
            "first_bank": range(limits.banks),  # of a row's first output
            **move_fields(limits),  # from one output to the next
        }
    )


def options_layout(limits: Limits) -> data.StructLayout:
    """What a job may have beyond its geometry. All zeros asks for none of it.

    Under `sweeps` a ring's row is ordered by time step, column, slot, and each time step has a
    spare column at its end, which the step that empties the carries reads.
    """
    fields = {
        "sweeps": 1,
        "last_sweep": range(MAX_SWEEPS),
        "spare_column": data.StructLayout(move_fields(limits)),  # of the ring that it writes
        "first_column": 1,  # of the input, on which a neuron is centred
        "cropped": range(MAX_SWEEP_COLUMNS),  # the input's columns after the last such
        "subtracts": 1,
        "decay": 2 + DECAY_PHASE_BITS,
        "fine_bias": 1,
        "bias_once": 1,
    }
    return data.StructLayout(with_spike_input(limits, fields))


def ring_layout(limits: Limits) -> data.StructLayout:
    """A task's walk round a ring: job j is at line `base + j * step % size`."""
    line = limits.line_bits
    return data.StructLayout({"base": line, "size": range(limits.ring_lines + 1), "step": line})


def task_layout(limits: Limits) -> data.StructLayout:
    """The fields from `options` on are read only if the entry is `extended`, which takes longer."""
    extension = {
        "first_row": range(KERNEL),  # of the input, on which the first job is centred
        "alternate_rows": 1,  # it makes every second row of its layer
        "first_offset": limits.line_bits,  # of that row in the source ring
    }
    return data.StructLayout(
        {
            "extended": limits.spike_input,
            "geometry": geometry_layout(limits),
            "slot_masks": SlotMasks,
            "source": ring_layout(limits),
            "reach": limits.line_bits,  # from the centre row to the next kernel row, modulo size
            "sink": ring_layout(limits),
            "in_rows": ROW_BITS,
            "last_row": ROW_BITS,
            "options": options_layout(limits),
            **with_spike_input(limits, extension),
        }
    )


def rules_per_entry(limits: Limits) -> int:
    """The scheduler tries an entry a cycle. One engine needs so few jobs that two rules do."""
    return 2 if limits.engines == 1 else 4


def rule_entry_layout(limits: Limits) -> data.StructLayout:
    """A task's rules take one entry or several in a row.

    A rule holds it back until `done[other] << other_shift >= (row << own_shift) + offset`, or
    until the other task has finished the region. One of all zeros but for the task's own number
    thus keeps it to one job at a time.

    If a task `restarts`, its rows and its rings start from zero in each region. Its rules then also
    hold it back until the other task has finished the region before.
    """
    rule = data.StructLayout(
        {
            "other": limits.task_bits,
            "other_shift": 1,
            "own_shift": 1,
            "offset": signed(RULE_OFFSET_BITS),
        }
    )
    return data.StructLayout(
        {
            "rules": data.ArrayLayout(rule, rules_per_entry(limits)),
            "task": limits.task_bits,
            "units": unit_count(limits),  # those that may run the task
            "ends_task": 1,
            "restarts": limits.spike_input,
        }
    )


class PixelForm(enum.IntEnum, shape=2):
    """How the words of `SEGMENT` hold a region's pixels, or a classifier's spikes."""

    RGB = 0
    YCBCR420 = 1
    COMPACT = 2
    SPIKES = 3


class Region(data.Struct):
    """What the first layer and the upsampler know of the region."""

    last_x: range(MAX_WIDTH)
    last_y: range(MAX_HEIGHT)
    last_task: range(MAX_TASKS)
    last_stem_pass: range(MAX_STEM_CHANNELS // 2)
    last_class: range(MAX_CLASSES)
    classes: range(MAX_CLASSES + 1)
    last_score_column: COLUMN_BITS
    last_score_row: ROW_BITS
    pixel_step: MAX_SCALE_SHIFT  # the width of a pixel, in sixteenths of a score cell
    four_score_rows: 1  # else two
    form: PixelForm
    sends_scores: 1
    overlaps: 1  # the next region may start in this one's tail


class StemNeuron(data.Struct):
    bias: signed(STEM_CURRENT_BITS)  # with the pixels' offset folded in
    threshold: signed(STEM_CURRENT_BITS)


def stem_neurons_layout(limits: Limits) -> data.ArrayLayout:
    return data.ArrayLayout(StemNeuron, limits.stem_channels)


# One pixel's three colours, for each of two channels that share a multiplier.
StemWeights = data.ArrayLayout(data.ArrayLayout(STEM_WEIGHT_BITS, 2), COLOURS)


def stem_weights_shape(limits: Limits) -> tuple[int, int, int]:
    """The table of `StemWeights`: by pass, by kernel row, and by pair of channels and tap.

    The last two are padded to powers of two, so that an entry's index is three fields of bits.
    """
    per_row = limits.stem_lanes // 2 * KERNEL
    return limits.stem_passes, 2 ** ceil_log2(KERNEL), 2 ** ceil_log2(per_row)
