"""What the core's blocks pass to each other."""

from amaranth.lib import data, enum

from segsnn.hw import limits
from segsnn.hw.program import (
    LINE_BITS,
    PROGRESS_BITS,
    ROW_BITS,
    TASK_BITS,
    Geometry,
    SlotMasks,
)

OPS_BITS = 22  # of one job's spikes x taps
Lines = data.ArrayLayout(LINE_BITS, limits.KERNEL)


class Ticket(data.Struct):
    """Goes out with a job, and returns to the scheduler behind the job's last write."""

    task: TASK_BITS
    progress: PROGRESS_BITS


class Job(data.Struct):
    ticket: Ticket
    geometry: Geometry
    row: ROW_BITS
    lines: Lines  # where each scanner's row starts
    slot_masks: SlotMasks  # zero for a row of padding
    out_line: LINE_BITS


class PoolAddress(data.Struct):
    line: LINE_BITS
    bank: 4


class Destination(data.Union):
    address: PoolAddress
    ticket: Ticket


class StepKind(enum.Enum, shape=2):
    BIAS = 0
    THRESHOLD = 1
    COLUMN = 2
    DONE = 3


class NeuronControl(data.Struct):
    first_time: 1
    leak_shift: 2
    integrates: 1  # never fires


class Step(data.Struct):
    """A job is BIAS, THRESHOLD, a COLUMN for each input column and time step, and DONE."""

    kind: StepKind
    destination: Destination  # an address for a COLUMN, else the ticket
    neurons: NeuronControl
    emits: 1  # the column completes an output
    last_time: 1
    left_edge: 1
    carry: 4
    taps: 2  # horizontal taps that reach an output from this column
    pause: 5


class Record(data.Struct):
    """A word of spikes for the pool or, if `done`, a ticket with the job's operations."""

    word: limits.LANES
    destination: Destination
    done: 1
    engine: 1


class Completion(data.Struct):
    ticket: Ticket
    operations: OPS_BITS
    spikes: 16


class EngineState(enum.IntEnum, shape=2):
    IDLE = 0  # it has no job
    STALLED = 1  # it waits for words, for its turn at the neurons, or for room behind them
    SILENT = 2  # it passes a column with no spike
    SPIKES = 3


class EngineActivity(data.Struct):
    state: EngineState
    task: TASK_BITS  # 0 while idle


class Activity(data.Struct):
    """For a profile in simulation. A board leaves it unconnected, so it takes no logic there."""

    engines: data.ArrayLayout(EngineActivity, limits.ENGINES)
    running: 1
