"""What the core's blocks pass to each other."""

from typing import Any

from amaranth.lib import data, enum

from segsnn.hw.limits import (
    CARRY_DEPTH,
    KERNEL,
    MAX_ENGINES,
    MAX_LEAK_SHIFT,
    MAX_SWEEPS,
    MAX_TASKS,
    MAX_TIME_STEPS,
    SWEEP_NEURONS,
    Limits,
)
from segsnn.hw.program import (
    MAX_COLUMNS,
    PROGRESS_BITS,
    REGION_NUMBER_BITS,
    ROW_BITS,
    SlotMasks,
    geometry_layout,
    options_layout,
    with_spike_input,
)


def most_job_operations(limits: Limits) -> int:
    """A job's spikes x taps, if its rows fill the spike memory and every neuron in them fires."""
    return limits.ring_lines * limits.banks * limits.lanes * KERNEL


def most_job_spikes(limits: Limits) -> int:
    swept = SWEEP_NEURONS * MAX_SWEEPS * limits.spike_input
    return max(MAX_COLUMNS * MAX_TIME_STEPS, swept) * limits.lanes


def ticket_layout(limits: Limits) -> data.StructLayout:
    """Goes out with a job, and returns to the scheduler behind the job's last write.

    `progress` and `regions` count the rows and the regions that the task has finished with it.
    """
    return data.StructLayout(
        {
            "task": limits.task_bits,
            "progress": PROGRESS_BITS,
            "regions": REGION_NUMBER_BITS,
            "last_row": 1,
        }
    )


def region_is_odd(ticket: Any) -> Any:
    """The low bit of the number of the region that the ticket's job belongs to."""
    return ticket.regions[0] ^ ticket.last_row


def lines_layout(limits: Limits) -> data.ArrayLayout:
    """A line of the spike memory for each of an engine's scanners."""
    return data.ArrayLayout(limits.line_bits, KERNEL)


def job_layout(limits: Limits) -> data.StructLayout:
    return data.StructLayout(
        {
            "ticket": ticket_layout(limits),
            "geometry": geometry_layout(limits),
            "options": options_layout(limits),
            "row": ROW_BITS,
            "lines": lines_layout(limits),  # where each scanner's row starts
            "slot_masks": SlotMasks,  # zero for a row of padding
            "out_line": limits.line_bits,
        }
    )


def address_layout(limits: Limits) -> data.StructLayout:
    """A word of the spike memory."""
    return data.StructLayout({"line": limits.line_bits, "bank": range(limits.banks)})


def destination_layout(limits: Limits) -> data.UnionLayout:
    return data.UnionLayout({"address": address_layout(limits), "ticket": ticket_layout(limits)})


class StepKind(enum.Enum, shape=2):
    BIAS = 0
    THRESHOLD = 1
    COLUMN = 2
    DONE = 3


class NeuronControl(data.Struct):
    first_time: 1
    leak_shift: range(MAX_LEAK_SHIFT + 1)
    integrates: 1  # never fires
    subtracts: 1
    decay_level: 2  # the voltage loses nothing, an eighth, a quarter or a half


def step_layout(limits: Limits) -> data.StructLayout:
    """A job is BIAS, THRESHOLD, a COLUMN for each input column and time step, and DONE."""
    parameters = data.StructLayout({"task": limits.task_bits, "word": range(limits.weight_words)})
    options = {"neuron": range(SWEEP_NEURONS), "fine_bias": 1, "unbiased": 1}
    return data.StructLayout(
        {
            "kind": StepKind,
            # A COLUMN and DONE have a destination, and the other two say where to read.
            "operand": data.UnionLayout(
                {"destination": destination_layout(limits), "parameters": parameters}
            ),
            "neurons": NeuronControl,
            "emits": 1,  # the column completes an output
            "last_time": 1,
            "left_edge": 1,
            "carry": range(CARRY_DEPTH),
            "taps": range(KERNEL + 1),  # horizontal taps that reach an output from this column
            "pause": range(limits.lanes),
            **with_spike_input(limits, options),
        }
    )


def record_layout(limits: Limits) -> data.StructLayout:
    """A word of spikes and its address or, if `done`, a job's operations and its ticket."""
    return data.StructLayout(
        {
            "word": max(limits.lanes, most_job_operations(limits).bit_length()),
            "destination": destination_layout(limits),
            "done": 1,
            "engine": 1,
        }
    )


def completion_layout(limits: Limits) -> data.StructLayout:
    return data.StructLayout(
        {
            "ticket": ticket_layout(limits),
            "operations": range(most_job_operations(limits) + 1),
            "spikes": range(most_job_spikes(limits) + 1),
        }
    )


class EngineState(enum.IntEnum, shape=2):
    IDLE = 0  # it has no job
    STALLED = 1  # it waits for words, for its turn at the neurons, or for room behind them
    SILENT = 2  # it passes a column with no spike
    SPIKES = 3


class EngineActivity(data.Struct):
    state: EngineState
    task: range(MAX_TASKS)  # 0 while idle


class Activity(data.Struct):
    """For a profile in simulation. A board leaves it unconnected, so it takes no logic there."""

    engines: data.ArrayLayout(EngineActivity, MAX_ENGINES)
    running: 1
