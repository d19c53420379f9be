"""What a user asks of `train`, and the recipe that follows from it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from segsnn.golden.errors import InputError, Option, wrong_argument
from segsnn.golden.inputs import EventInput, FrameAndEventInput, FrameInput, ModelInput
from segsnn.golden.model import Model
from segsnn.hw.limits import CORES, DEFAULT_CORE
from segsnn.sw.training.own_layers import Description
from segsnn.sw.training.recipes import (
    CACHE_MB,
    CHECKPOINT_EVERY,
    CORE_DEFAULTS,
    FOR_TRAINED,
    INPUTS_TRAINED,
    NETWORK_WIDTHS,
    RECIPES,
    Recipe,
    recipe_for,
)

_FROM = Option("start_from", flag="--from")
_INPUTS: dict[str, ModelInput] = {
    each.kind: each for each in (FrameInput(), EventInput(), FrameAndEventInput())
}

# The least value of each.
_COUNTS = dict.fromkeys(("steps", "epochs", "batch", "time_steps", "checkpoint_every"), 1)
_COUNTS |= dict.fromkeys(("work_budget", "seed", "workers", "cache_mb"), 0)


@dataclass(frozen=True, kw_only=True)
class Job:
    dataset: str | Path
    out: str | Path
    recipe_name: str | None = None  # by default, one that suits `start_from`
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the recipe's fields
    sequences: tuple[str, ...] = ()  # of DSEC, in place of its training split
    also: tuple[str | Path, ...] = ()  # further data sets, mixed in
    bit_depth: int | None = None  # of 16-bit images
    class_map: Path | None = None
    start_from: str | Path | None = None  # a model to fine-tune, whose shape is kept
    time_steps: int | None = None  # 1, or those of `start_from`
    input: str | None = None  # frames, events or both; by default frames, or that of `start_from`
    layers: str | Path | Description | None = None  # in place of the recipe's network
    seed: int = 0
    checkpoint_every: int = CHECKPOINT_EVERY
    workers: int | None = None  # processes that prepare batches
    cache_mb: int = CACHE_MB

    def __post_init__(self) -> None:
        self._check_arguments()
        if self.recipe_name not in (None, *RECIPES):
            raise InputError(f"the recipe is {self.recipe_name!r}, not one of {', '.join(RECIPES)}")
        if self.recipe_name in FOR_TRAINED and not self.start_from:
            raise InputError(
                f"the {self.recipe_name} recipe needs a model to start from: give {_FROM}"
            )
        if self.input not in (None, *INPUTS_TRAINED):
            raise InputError(
                f"{Option('input')} is {self.input!r}, not one of {', '.join(INPUTS_TRAINED)}"
            )
        shaping = sorted(self.changes.keys() & {"network", "widths"})
        if self.layers is not None:
            if shaping:
                raise InputError(f"{Option(shaping[0])}: {Option('layers')} gives the whole shape")
            shaping = ["layers"]
        if self.start_from and shaping:
            raise InputError(
                f"{Option(shaping[0])}: fine-tuning keeps the shape of {self.start_from}"
            )
        shares, datasets = self.changes.get("shares"), 1 + len(self.also)
        if shares and len(shares) != datasets:
            raise InputError(
                f"{Option('shares')} has {len(shares)} numbers for {datasets} data sets"
            )

    def _check_arguments(self) -> None:
        """What the command line's parser sees to, for a caller in Python."""
        for name in ("also", "sequences"):
            if not isinstance(value := getattr(self, name), tuple | list):
                raise wrong_argument(name, "a tuple or a list", value)
        if not isinstance(self.layers, str | Path | Mapping | None):
            raise wrong_argument("layers", "a file, or each layer's settings by name", self.layers)
        if unknown := self.changes.keys() - {each.name for each in fields(Recipe)}:
            raise InputError(f"{Option('changes')}: a recipe has no {min(map(repr, unknown))}")
        given = vars(self) | dict(self.changes)
        for name, choices in (("core", CORE_DEFAULTS), ("network", NETWORK_WIDTHS)):
            if name in given and given[name] not in list(choices):
                raise wrong_argument(name, f"one of {', '.join(choices)}", given[name])
        for name, least in _COUNTS.items():
            value = given.get(name)
            if value is not None and not (isinstance(value, int) and value >= least):
                raise wrong_argument(name, f"a whole number, {least} or more", value)
        rate = given.get("learning_rate", 1)
        if not (isinstance(rate, int | float) and rate > 0):
            raise wrong_argument("learning_rate", "a number above 0", rate)

    def model_input(self, parent: Model | None) -> ModelInput:
        if parent and self.input in (None, parent.input.kind):
            return parent.input
        return _INPUTS[self.input or FrameInput.kind]

    def named_recipe(self, parent: Model | None) -> str:
        """Another kind of input takes more than fine-tuning can change."""
        keeps_input = parent and self.model_input(parent) == parent.input
        return self.recipe_name or ("fine-tune" if keeps_input else "default")

    def recipe(self, earlier: Recipe | None, parent: Model | None) -> Recipe:
        """`earlier` is a checkpoint's recipe, which a resumed run keeps."""
        core = self.changes.get("core") or _core_of(parent)
        fresh = recipe_for(self.named_recipe(parent), core, self.changes.get("network"))
        by_epochs: dict[str, Any] = {"steps": None} if self.changes.get("epochs") else {}
        recipe = replace(earlier or fresh, **{**by_epochs, **self.changes})
        if recipe.shares and len(recipe.shares) != 1 + len(self.also):
            return replace(recipe, shares=())  # the checkpoint then names the difference
        return recipe


def _core_of(model: Model | None) -> str:
    """The core that a model was trained for."""
    recorded = model.provenance.get("core") if model else None
    return next((name for name in CORES if json.dumps(name) == recorded), DEFAULT_CORE)
