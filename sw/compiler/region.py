"""The tables that depend on a region's size: its tasks, their rules and its geometry."""

from collections.abc import Iterator
from functools import cached_property

from segsnn.golden.model import Model
from segsnn.hw import program
from segsnn.hw.limits import CARRY_DEPTH, MAX_SCALE_SHIFT, SWEEP_NEURONS, Limits
from segsnn.hw.protocol import Target
from segsnn.sw.compiler.entries import Fields, task_entry
from segsnn.sw.compiler.rings import plan_rings, ring_obstacles
from segsnn.sw.compiler.sizes import ceil_div, reach
from segsnn.sw.compiler.tasks import Task
from segsnn.sw.device.commands import entries, load


class RegionPlan:
    """Its `commands` are valid if it has no `obstacles`. A classifier's region is 1x1."""

    def __init__(
        self, model: Model, tasks: list[Task], limits: Limits, width: int, height: int
    ) -> None:
        self._model, self._tasks, self._limits = model, tasks, limits
        self._width, self._height = width, height
        self._sizes = model.map_sizes(height, width)
        halved = {task.layer.name for task in tasks if task.rows_written[1] > 1}
        self._rings = plan_rings(model, limits, width, height, halved)
        self._upsampler = len(tasks)
        self._score_size = self._sizes[model.layers[-1].name]
        self._score_words = ceil_div(self._score_size[1], 2) * len(model.classes)
        self._score_rows = 4 if 2 * self._score_words <= limits.score_words else 2

    def obstacles(self) -> Iterator[str]:
        model, limits = self._model, self._limits
        when = f"at {self._width} pixels across"
        if model.classifies:
            when = f"at {model.time_steps} time steps"
        yield from ring_obstacles(self._rings, limits, when)
        if self._score_words > limits.score_words:
            yield (
                f"layer {model.layers[-1].name!r}: the score memory is full; {when} "
                f"a row takes {self._score_words} of {limits.score_words} words"
            )
        if self._upsampler < limits.tasks and len(self._entries) > program.MAX_RULE_ENTRIES:
            yield (
                f"the layers are joined too densely: their rules take {len(self._entries)} of "
                f"the scheduler's {program.MAX_RULE_ENTRIES} entries"
            )

    def commands(self, form: program.PixelForm, scores: bool) -> bytes:
        model, limits = self._model, self._limits
        last_score_row, last_score_column = (side - 1 for side in self._score_size)
        described = [task_entry(t, model, limits, self._rings, self._sizes) for t in self._tasks]
        upsampler: Fields = {"last_row": last_score_row}
        if model.classifies:
            upsampler |= {"extended": 1, "options": {"sweeps": 1}}
        table = b"".join(
            entries(program.task_layout(limits), [fields]).ljust(4 * program.TASK_STRIDE, b"\0")
            for fields in (*described, upsampler)
        )
        classes = len(model.classes)
        stem_channels, scale = (
            (1, 2) if model.classifies else (model.layers[0].channels, model.scale)
        )
        region = {
            "last_x": self._width - 1,
            "last_y": self._height - 1,
            "last_task": self._upsampler,
            "last_stem_pass": (stem_channels - 1) // limits.stem_lanes,
            "last_class": classes - 1,
            "classes": classes,
            "last_score_column": last_score_column,
            "last_score_row": last_score_row,
            "pixel_step": 2**MAX_SCALE_SHIFT // scale,
            "four_score_rows": self._score_rows == 4,
            "form": program.PixelForm(form),
            "sends_scores": scores,
            "overlaps": self._overlaps(),
        }
        return (
            load(Target.TASKS, table)
            + load(Target.RULES, entries(program.rule_entry_layout(limits), self._entries))
            + load(Target.REGION, entries(program.Region, [region]))
        )

    def _overlaps(self) -> bool:
        """Each region needs half of the counters, and a ring's readers must end with its writer.

        A classifier's seldom do, so its tasks restart instead.
        """
        in_step = self._model.classifies or all(
            self._sizes[source][0] % layer.stride == 0
            for layer in self._model.layers
            for source in layer.sources
        )
        return in_step and self._upsampler < self._limits.tasks // 2

    @cached_property
    def _entries(self) -> list[Fields]:
        # The scheduler goes on from a task to the next entry. Going from the last layer to the
        # first, that is a task which need not wait for the job just started.
        numbers = reversed(range(self._upsampler + 1))
        return [entry for number in numbers for entry in self._rule_entries(number)]

    def _rule_entries(self, number: int) -> list[Fields]:
        size, rules = program.rules_per_entry(self._limits), self._rules(number)
        rules += rules[-1:] * (-len(rules) % size)
        return [
            {
                "rules": rules[start : start + size],
                "task": number,
                "units": sum(1 << unit for unit in self._units(number)),
                "ends_task": start + size == len(rules),
                "restarts": self._model.classifies,
            }
            for start in range(0, len(rules), size)
        ]

    def _units(self, number: int) -> list[int]:
        if number == 0:
            return [program.stem_unit(self._limits)]
        if number == self._upsampler:
            return [program.upsampler_unit(self._limits)]
        task, per_cluster = self._tasks[number], self._limits.engines_per_cluster
        engines = range(per_cluster if self._fits_beside_any_other(task) else 1)
        return [cluster * per_cluster + e for cluster in task.clusters for e in engines]

    def _fits_beside_any_other(self, task: Task) -> bool:
        """A cluster's engines share its carries and its voltages."""
        layers = self._model.layers
        if not self._model.classifies:
            return 2 * max(map(reach, layers)) * self._model.time_steps <= CARRY_DEPTH
        columns = {layer.name: self._sizes[layer.name][1] * layer.pool for layer in layers}
        return columns[task.layer.name] + max(columns.values()) <= SWEEP_NEURONS

    def _rules(self, number: int) -> list[Fields]:
        """A row waits for the rows that it reads, and for the readers of the one it replaces."""
        if number == self._upsampler:
            return [{"other": number - 1, "offset": 2}]
        task = self._tasks[number]
        layer = task.layer
        rules: list[Fields] = [{"other": number}] if number else []
        if layer.threshold is None:
            rules.append({"other": self._upsampler, "offset": 1 - self._score_rows})
        for other in self._tasks:
            if other.layer.name in layer.sources:
                rules.append(_rule(other.number, other.rows_written, task.rows_read, reach(layer)))
            if layer.name in other.layer.sources:
                margin = reach(other.layer) - self._rings[layer.name].rows
                rules.append(_rule(other.number, other.rows_read, task.rows_written, margin))
        return rules


def _rule(other: int, its_rows: tuple[int, int], own_rows: tuple[int, int], margin: int) -> Fields:
    """The other task's next row of a ring must lie more than `margin` past this task's."""
    (its_first, its_step), (own_first, own_step) = its_rows, own_rows
    return {
        "other": other,
        "other_shift": its_step - 1,
        "own_shift": own_step - 1,
        "offset": own_first - its_first + margin + 1,
    }
