"""The tables that depend on a region's size: its tasks, their rules and its geometry."""

from typing import Any

from segsnn.golden.errors import InputError
from segsnn.golden.model import Model, layer_scales
from segsnn.hw import program
from segsnn.hw.limits import CARRY_DEPTH, MAX_SCALE_SHIFT, Limits
from segsnn.hw.protocol import Target
from segsnn.sw.compiler.rings import Ring, plan_rings
from segsnn.sw.compiler.sizes import ceil_div, reach
from segsnn.sw.compiler.slots import deal_slots
from segsnn.sw.compiler.tasks import Task
from segsnn.sw.device.commands import entries, load

Fields = dict[str, Any]


class RegionPlan:
    """Raises `InputError` if the model does not fit at this size."""

    def __init__(
        self, model: Model, tasks: list[Task], limits: Limits, width: int, height: int
    ) -> None:
        self._model, self._tasks, self._limits = model, tasks, limits
        self._width, self._height = width, height
        self._scales = layer_scales(model.layers)
        self._rings = plan_rings(model, limits, width, height)
        self._upsampler = len(tasks)

        words = ceil_div(ceil_div(width, model.scale), 2) * len(model.classes)
        if words > limits.score_words:
            raise InputError(
                f"layer {model.layers[-1].name!r}: the score memory is full; at {width} pixels "
                f"across a row takes {words} of {limits.score_words} words"
            )
        self._score_rows = 4 if 2 * words <= limits.score_words else 2

        # The scheduler goes on from a task to the next entry. Going from the last layer to the
        # first, that is a task which need not wait for the job just started.
        numbers = reversed(range(self._upsampler + 1))
        self._entries = [entry for number in numbers for entry in self._rule_entries(number)]
        if len(self._entries) > program.MAX_RULE_ENTRIES:
            raise InputError(
                f"the layers are joined too densely: their rules take {len(self._entries)} of "
                f"the scheduler's {program.MAX_RULE_ENTRIES} entries"
            )

    def commands(self, form: program.PixelForm, scores: bool) -> bytes:
        last_score_row = ceil_div(self._height, self._model.scale) - 1
        described = [*map(self._describe, self._tasks), {"last_row": last_score_row}]
        task_layout = program.task_layout(self._limits)
        table = b"".join(
            entries(task_layout, [fields]).ljust(4 * program.TASK_STRIDE, b"\0")
            for fields in described
        )
        classes = len(self._model.classes)
        region = {
            "last_x": self._width - 1,
            "last_y": self._height - 1,
            "last_task": self._upsampler,
            "last_stem_pass": (self._model.layers[0].channels - 1) // self._limits.stem_lanes,
            "last_class": classes - 1,
            "classes": classes,
            "last_score_column": ceil_div(self._width, self._model.scale) - 1,
            "last_score_row": last_score_row,
            "pixel_step": 2**MAX_SCALE_SHIFT // self._model.scale,
            "four_score_rows": self._score_rows == 4,
            "form": program.PixelForm(form),
            "sends_scores": scores,
            "overlaps": self._overlaps(),
        }
        return (
            load(Target.TASKS, table)
            + load(Target.RULES, entries(program.rule_entry_layout(self._limits), self._entries))
            + load(Target.REGION, entries(program.Region, [region]))
        )

    def _overlaps(self) -> bool:
        """Each region needs half of the counters, and a ring's readers must end with its writer."""
        return self._upsampler < self._limits.tasks // 2 and all(
            ceil_div(self._height, self._scales[source]) % layer.stride == 0
            for layer in self._model.layers
            for source in layer.sources
        )

    def _describe(self, task: Task) -> Fields:
        layer, steps, banks = task.layer, self._model.time_steps, self._limits.banks
        readout = layer.threshold is None
        dilation = max(reach(layer), 1)
        # Class scores leave the cluster one a cycle.
        pause = layer.channels - 1 if readout else 0
        geometry = {
            "last_time": steps - 1,
            "block": task.block,
            "parameter_word": task.parameter_word,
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
            "last_row": ceil_div(self._height, self._scales[layer.name]) - 1,
        }
        if not readout:
            sink = self._rings[layer.name]
            first_line, first_bank = divmod(sink.slots_of(layer.name)[task.group], banks)
            step_lines, step_banks = divmod(sink.slots, banks)
            geometry |= {
                "first_bank": first_bank,
                "step_lines": step_lines,
                "step_banks": step_banks,
            }
            fields["sink"] = _walk_round(sink, 1) | {"base": sink.base + first_line}
        if layer.sources:
            source, scale = self._rings[layer.sources[0]], self._scales[layer.sources[0]]
            bits = [1 << slot for name in layer.sources for slot in source.slots_of(name)]
            geometry |= {
                "columns": ceil_div(self._width, scale),
                "last_slot": source.slots - 1,
                "last_group": source.groups - 1,
            }
            fields |= {
                "source": _walk_round(source, layer.stride),
                "reach": reach(layer) * source.pitch % source.lines,
                "in_rows": ceil_div(self._height, scale),
                "slot_masks": [sum(share) for share in deal_slots(layer.kernel, bits)],
            }
        return fields

    def _rule_entries(self, number: int) -> list[Fields]:
        size, rules = program.rules_per_entry(self._limits), self._rules(number)
        rules += rules[-1:] * (-len(rules) % size)
        return [
            {
                "rules": rules[start : start + size],
                "task": number,
                "units": sum(1 << unit for unit in self._units(number)),
                "ends_task": start + size == len(rules),
            }
            for start in range(0, len(rules), size)
        ]

    def _units(self, number: int) -> list[int]:
        if number == 0:
            return [program.stem_unit(self._limits)]
        if number == self._upsampler:
            return [program.upsampler_unit(self._limits)]
        # A cluster's engines share its carries.
        per_cluster = self._limits.engines_per_cluster
        deepest = max(map(reach, self._model.layers)) * self._model.time_steps
        engines = range(per_cluster if deepest <= CARRY_DEPTH // per_cluster else 1)
        return [c * per_cluster + e for c in self._tasks[number].clusters for e in engines]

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


def _walk_round(ring: Ring, rows_per_job: int) -> Fields:
    return {"base": ring.base, "size": ring.lines, "step": rows_per_job * ring.pitch % ring.lines}
