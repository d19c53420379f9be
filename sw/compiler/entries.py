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
    first_row, rows_per_job = task.rows_written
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
    fields: Fields = {
        "geometry": geometry,
        "options": {} if readout else {"subtracts": layer.subtracts, "decay": layer.decay},
        "last_row": (sizes[layer.name][0] - 1 - first_row) // rows_per_job,
    }
    if not readout:
        _add_sink(fields, task, rings[layer.name], limits)
    if layer.sources or model.classifies:  # the input's task walks the ring that it fills
        rows, columns = sizes[layer.inputs[0]]
        _add_source(fields, task, rings[layer.inputs[0]])
        geometry |= {"columns": columns, "pause": _pause(task, model, columns)}
        fields["in_rows"] = rows
    if model.classifies:
        last_centre = layer.origin[1] + layer.stride * (sizes[layer.name][1] * layer.pool - 1)
        fields["options"] |= {
            "sweeps": 1,
            "last_sweep": model.time_steps - 1,
            "spare_column": _move(0 if readout else rings[layer.name].slots, limits),
            "first_column": layer.origin[1],
            "cropped": geometry["columns"] - 1 - last_centre,
            "fine_bias": layer.fine_bias,
            "bias_once": layer.bias_once,
        }
    return fields | {"extended": any(fields["options"].values())}


def _add_sink(fields: Fields, task: Task, ring: Ring, limits: Limits) -> None:
    layer, (first_row, rows_per_job) = task.layer, task.rows_written
    row_in_pool = (task.parity or 0) % layer.pool
    slot = ring.slots_of(layer.name)[row_in_pool * ring.groups + task.group]
    first_line, first_bank = divmod(slot, limits.banks)
    words_apart = 1 if layer.name == INPUT else ring.slots // layer.pool
    fields["geometry"] |= {"first_bank": first_bank, **_move(words_apart, limits)}
    base = ring.base + first_row * ring.pitch + first_line
    fields["sink"] = _walk_round(ring, rows_per_job) | {"base": base}


def _add_source(fields: Fields, task: Task, ring: Ring) -> None:
    layer, (first_row, rows_per_job) = task.layer, task.rows_read
    bits = [1 << slot for name in layer.inputs for slot in ring.slots_of(name)]
    fields["geometry"] |= {"last_slot": ring.slots - 1, "last_group": ring.groups - 1}
    fields |= {
        "source": _walk_round(ring, rows_per_job),
        "reach": reach(layer) * ring.pitch % ring.lines,
        "slot_masks": [sum(share) for share in deal_slots(layer.kernel, bits)],
        "first_row": first_row,
        "alternate_rows": task.parity is not None,
        "first_offset": first_row * ring.pitch % ring.lines,
    }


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
