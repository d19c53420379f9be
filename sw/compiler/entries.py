"""A task's entry in the dispatcher's table."""

from typing import Any

from segsnn.golden.model import INPUT, Model
from segsnn.hw.limits import Limits
from segsnn.hw.program import NEURON_PAUSE
from segsnn.sw.compiler.rings import Ring
from segsnn.sw.compiler.sizes import ceil_div, reach
from segsnn.sw.compiler.slots import deal_slots
from segsnn.sw.compiler.tasks import Task

Fields = dict[str, Any]


def task_entry(
    task: Task,
    model: Model,
    limits: Limits,
    rings: dict[str, Ring],
    sizes: dict[str, tuple[int, int]],
) -> Fields:
    """The fields of `task_layout`. `sizes` are the model's `map_sizes`."""
    layer, readout = task.layer, task.layer.threshold is None
    steps_in_a_column = 1 if model.classifies else model.time_steps
    dilation = max(reach(layer), 1)
    geometry = {
        "last_time": steps_in_a_column - 1,
        "block": task.block,
        "parameter_word": task.parameter_word,
        "dilation": dilation,
        "last_carry": dilation * steps_in_a_column - 1,
        "strided": layer.stride == 2,
        "pointwise": layer.kernel == 1,
        "readout": readout,
        "leak_shift": 0 if readout else layer.leak_shift,
    }
    options: Fields = {} if readout else {"subtracts": layer.subtracts, "decay": layer.decay}
    fields: Fields = {"geometry": geometry, "options": options}
    fields["last_row"] = (
        len(range(task.rows_written[0], sizes[layer.name][0], task.rows_written[1])) - 1
    )

    if not readout:
        sink = rings[layer.name]
        first_row, rows_per_job = task.rows_written
        own_slots = sink.slots_of(layer.name)[task.group :: sink.groups]
        first_line, geometry["first_bank"] = divmod(
            own_slots[(task.parity or 0) % layer.pool], limits.banks
        )
        geometry |= _move(1 if layer.name == INPUT else sink.slots // layer.pool, limits)
        base = sink.base + first_row * sink.pitch + first_line
        fields["sink"] = _walk_round(sink, rows_per_job) | {"base": base}
        if model.classifies:
            options["spare_column"] = _move(sink.slots, limits)

    if layer.sources or model.classifies:  # the input's task walks the ring that it fills
        source = rings[layer.inputs[0]]
        in_rows, columns = sizes[layer.inputs[0]]
        bits = [1 << slot for name in layer.inputs for slot in source.slots_of(name)]
        first_row, rows_per_job = task.rows_read
        geometry |= {
            "columns": columns,
            "last_slot": source.slots - 1,
            "last_group": source.groups - 1,
            "pause": _pause(task, model, columns),
        }
        fields |= {
            "source": _walk_round(source, rows_per_job),
            "reach": reach(layer) * source.pitch % source.lines,
            "in_rows": in_rows,
            "slot_masks": [sum(share) for share in deal_slots(layer.kernel, bits)],
            "first_row": first_row,
            "alternate_rows": task.parity is not None,
            "first_offset": first_row * source.pitch % source.lines,
        }

    if model.classifies:
        last_centre = layer.origin[1] + layer.stride * (sizes[layer.name][1] * layer.pool - 1)
        options |= {
            "sweeps": 1,
            "last_sweep": model.time_steps - 1,
            "first_column": layer.origin[1],
            "cropped": geometry["columns"] - 1 - last_centre,
            "fine_bias": layer.fine_bias,
            "bias_once": layer.bias_once,
        }
    return fields | {"extended": any(options.values())}


def _pause(task: Task, model: Model, columns: int) -> int:
    """The cycles of rest after each step."""
    if model.classifies:  # a neuron has one step of each sweep
        return ceil_div(NEURON_PAUSE + 1, columns + 1) - 1
    # Class scores leave the cluster one a cycle.
    for_scores = task.layer.channels - 1 if task.layer.threshold is None else 0
    return max(for_scores, NEURON_PAUSE if model.time_steps > 1 else 0)


def _move(words: int, limits: Limits) -> dict[str, int]:
    lines, banks = divmod(words, limits.banks)
    return {"step_lines": lines, "step_banks": banks}


def _walk_round(ring: Ring, rows_per_job: int) -> Fields:
    return {"base": ring.base, "size": ring.lines, "step": rows_per_job * ring.pitch % ring.lines}
