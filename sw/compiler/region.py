"""The tables that depend on a region's size: its tasks, their rules and its geometry."""

from typing import Any

from segsnn.golden.errors import InputError
from segsnn.golden.model import Model, layer_scales
from segsnn.hw import program
from segsnn.hw.limits import CARRY_DEPTH, ENGINES_PER_CLUSTER, KERNEL, MAX_SCALE_SHIFT, Limits
from segsnn.hw.protocol import Target
from segsnn.sw.compiler.rings import Ring, cells, plan_rings, reach
from segsnn.sw.compiler.tasks import Task
from segsnn.sw.device.commands import entries, load

Fields = dict[str, Any]


class RegionPlan:
    """Raises `InputError` if the model does not fit at this size."""

    def __init__(
        self, model: Model, tasks: list[Task], limits: Limits, width: int, height: int
    ) -> None:
        self._model, self._tasks = model, tasks
        self._width, self._height = width, height
        self._scales = layer_scales(model.layers)
        self._rings = plan_rings(model, width, height, limits.ring_lines)
        self._upsampler = len(tasks)

        words = cells(cells(width, model.scale), 2) * len(model.classes)
        if words > limits.score_words:
            raise InputError(
                f"layer {model.layers[-1].name!r}: the score memory is full; at {width} pixels "
                f"across a row takes {words} of {limits.score_words} words"
            )
        self._score_rows = 4 if 2 * words <= limits.score_words else 2

        self._entries = [
            entry
            for number in range(self._upsampler + 1)
            for entry in _rule_entries(number, self._units(number), self._rules(number))
        ]
        if len(self._entries) > program.MAX_RULE_ENTRIES:
            raise InputError(
                f"the layers are joined too densely: their rules take {len(self._entries)} of "
                f"the scheduler's {program.MAX_RULE_ENTRIES} entries"
            )

    def commands(self, form: program.PixelForm) -> bytes:
        last_score_row = cells(self._height, self._model.scale) - 1
        described = [*map(self._describe, self._tasks), {"last_row": last_score_row}]
        table = b"".join(
            entries(program.Task, [fields]).ljust(4 * program.TASK_STRIDE, b"\0")
            for fields in described
        )
        classes = len(self._model.classes)
        region = {
            "last_x": self._width - 1,
            "last_y": self._height - 1,
            "last_line_word": 3 * cells(self._width, 4) - 1,
            "last_task": self._upsampler,
            "last_class": classes - 1,
            "classes": classes,
            "last_score_column": cells(self._width, self._model.scale) - 1,
            "last_score_row": last_score_row,
            "pixel_step": 2**MAX_SCALE_SHIFT // self._model.scale,
            "four_score_rows": self._score_rows == 4,
            "form": program.PixelForm(form),
            "ycbcr": form == program.PixelForm.YCBCR420,
        }
        return (
            load(Target.TASKS, table)
            + load(Target.RULES, entries(program.RuleEntry, self._entries))
            + load(Target.REGION, entries(program.Region, [region]))
        )

    def _describe(self, task: Task) -> Fields:
        layer, steps = task.layer, self._model.time_steps
        readout = layer.threshold is None
        dilation = max(reach(layer), 1)
        # Class scores leave the cluster one a cycle.
        pause = layer.channels - 1 if readout else 0
        geometry = {
            "last_time": steps - 1,
            "block": task.block,
            "dilation": dilation,
            "last_carry": dilation * steps - 1,
            "strided": layer.stride == 2,
            "pointwise": layer.kernel == 1,
            "readout": readout,
            "leak_shift": 0 if readout else layer.leak_shift,
            "pause": max(pause, program.NEURON_PAUSE if steps > 1 else 0),
        }
        fields: Fields = {
            "geometry": geometry,
            "last_row": cells(self._height, self._scales[layer.name]) - 1,
        }
        if not readout:
            sink = self._rings[layer.name]
            geometry |= {"out_slot": sink.slots_of(layer.name)[task.group], "out_slots": sink.slots}
            fields["sink"] = _describe_ring(sink)
        if layer.sources:
            source, scale = self._rings[layer.sources[0]], self._scales[layer.sources[0]]
            bits = [1 << slot for name in layer.sources for slot in source.slots_of(name)]
            geometry |= {
                "columns": cells(self._width, scale),
                "last_slot": source.slots - 1,
                "last_group": source.groups - 1,
            }
            fields |= {
                "source": _describe_ring(source),
                "in_rows": cells(self._height, scale),
                "slot_masks": [
                    sum(bits[row::KERNEL] if layer.kernel == 1 else bits) for row in range(KERNEL)
                ],
            }
        return fields

    def _units(self, number: int) -> list[int]:
        if number in (0, self._upsampler):
            return [program.UPSAMPLER_UNIT if number else program.STEM_UNIT]
        deepest = max(map(reach, self._model.layers)) * self._model.time_steps
        engines = ENGINES_PER_CLUSTER if deepest <= CARRY_DEPTH // ENGINES_PER_CLUSTER else 1
        clusters = self._tasks[number].clusters
        return [c * ENGINES_PER_CLUSTER + engine for c in clusters for engine in range(engines)]

    def _rules(self, number: int) -> list[Fields]:
        """A row waits for the rows that it reads, and for the readers of the one it replaces."""
        if number == self._upsampler:
            return [{"other": number - 1, "offset": 2}]
        layer = self._tasks[number].layer
        rules: list[Fields] = [{"other": number}] if number else []
        if layer.threshold is None:
            rules.append({"other": self._upsampler, "offset": 1 - self._score_rows})
        for other in self._tasks:
            if other.layer.name in layer.sources:
                offset = reach(layer) + 1
                rules.append(
                    {"other": other.number, "own_shift": layer.stride - 1, "offset": offset}
                )
            if layer.name in other.layer.sources:
                offset = reach(other.layer) + 1 - self._rings[layer.name].rows
                shift = other.layer.stride - 1
                rules.append({"other": other.number, "other_shift": shift, "offset": offset})
        return rules


def _describe_ring(ring: Ring) -> Fields:
    reciprocal = cells(2**program.RECIPROCAL_SHIFT, ring.rows)
    return {"base": ring.base, "pitch": ring.pitch, "rows": ring.rows, "reciprocal": reciprocal}


def _rule_entries(task: int, units: list[int], rules: list[Fields]) -> list[Fields]:
    size = program.RULES_PER_ENTRY
    rules = rules + rules[-1:] * (-len(rules) % size)
    return [
        {
            "rules": rules[start : start + size],
            "task": task,
            "units": sum(1 << unit for unit in units),
            "ends_task": start + size == len(rules),
        }
        for start in range(0, len(rules), size)
    ]
