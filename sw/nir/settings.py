"""What a NIR file leaves unsaid about its network, and the conventions of those who write one."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from segsnn.golden.errors import InputError, Option
from segsnn.golden.inputs import INPUTS, ModelInput
from segsnn.golden.model import MAX_SPIKE_STEPS, Layer, Model
from segsnn.sw.nir.choices import EVENT_INPUTS, FRAMEWORKS, READOUTS, RESETS, SPIKES

CLASSIFIERS_ONLY = ("spikes", "event_input", "step_us")
SNNTORCH_DT = 1e-4


@dataclass(frozen=True, kw_only=True)
class Original:
    """How the network was run where it was trained. Each field is an option of `import-nir`.

    A field may stay `None` if it cannot matter for this graph, or if `export_nir` wrote the file.
    """

    time_steps: int | None = None
    mean: Sequence[float] | None = None  # the network reads (pixel / 255 - mean) / std
    std: Sequence[float] | None = None
    classes: Mapping[str, Sequence[int]] | None = None  # each name's RGB, in the order of the ids
    framework: str | None = None
    dt: float | None = None
    reset: str | None = None
    readout: str | None = None
    spikes: str | None = None  # that a classifier's neuron may fire in one step
    event_input: str | None = None  # what a classifier reads of a pixel's events in one step
    step_us: int | None = None  # of a classifier's steps; None spreads a recording over them

    def __post_init__(self) -> None:
        for name, choices in {
            "framework": FRAMEWORKS,
            "reset": RESETS,
            "readout": READOUTS,
            "spikes": SPIKES,
            "event_input": EVENT_INPUTS,
        }.items():
            if (value := getattr(self, name)) is not None and value not in choices:
                listed = ", ".join(map(str, choices))
                raise InputError(f"{Option(name)} must be one of {listed}, not {value!r}")
        for name, most in (("time_steps", MAX_SPIKE_STEPS), ("step_us", 2**31 - 1)):
            if (value := getattr(self, name)) is not None and not (
                type(value) is int and 1 <= value <= most
            ):
                raise InputError(f"{Option(name)} must be 1 to {most:,}, not {value!r}")
        for name, least, rule in (("mean", 0, "0 to 1"), ("std", 1e-6, "above 0, up to 1")):
            if (values := getattr(self, name)) is not None and not (
                len(values) in (1, 3) and all(least <= value <= 1 for value in values)
            ):
                raise InputError(
                    f"{Option(name)} must be one number or three, each {rule}, not {values!r}: "
                    "the network reads (pixel / 255 - mean) / std"
                )
        if self.dt is not None and not 0 < self.dt < math.inf:
            raise InputError(f"{Option('dt')} must be a number above 0, not {self.dt}")

    def require(self, name: str, what: str) -> Any:
        if getattr(self, name) is None:
            raise InputError(f"NIR does not record {what}: give {Option(name)}")
        return getattr(self, name)

    @property
    def steps(self) -> int:
        return int(self.require("time_steps", "how many time steps an input lasts"))

    @property
    def normalisation(self) -> tuple[Any, Any]:
        """The gain and offset, by colour, that make a pixel the network's input."""
        what = "how pixels were scaled, as in (pixel / 255 - mean) / std"
        mean, std = (np.resize(self.require(name, what), 3) for name in ("mean", "std"))
        return 1 / (255 * std), -mean / std

    def model_of(self, layers: Sequence[Layer], reads: ModelInput) -> Model:
        """With these classes and time steps."""
        classes = self.classes or {}
        return Model(
            layers=tuple(layers),
            classes=tuple(classes),
            colours=tuple((red, green, blue) for red, green, blue in classes.values()),
            time_steps=self.steps,
            input=reads,
        )


@dataclass(frozen=True)
class Recorded:
    """What `export_nir` left in a file's metadata."""

    original: Original
    layers: dict[str, str]  # by node
    provenance: dict[str, str]
    waits: list[str]  # nodes that add nothing, and only put the layers in order
    input: ModelInput

    @classmethod
    def parse(cls, metadata: str) -> "Recorded":
        try:
            record = json.loads(metadata)
            layers, provenance = (record.pop(key, {}) for key in ("layers", "provenance"))
            waits = list(record.pop("waits", []))
            reads = record.pop("input", {"kind": "frames"})
            reads = INPUTS[reads.pop("kind")](**reads)
            values = [*waits, *layers.values(), *provenance.values()]
            if any(type(value) is not str for value in values):
                raise TypeError
            if any(type(v) is not int for rgb in record.get("classes", {}).values() for v in rgb):
                raise TypeError
            return cls(Original(**record), layers, provenance, waits, reads)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise InputError("its segsnn metadata is damaged, or from a newer segsnn") from None

    def under(self, given: Original) -> Original:
        """`given`, with its gaps filled from the file."""
        values = {each.name: getattr(given, each.name) for each in fields(given)}
        return replace(self.original, **{k: v for k, v in values.items() if v is not None})


class DisagreementError(InputError):
    """Too few pixels or recordings keep their class. `imported` holds the evidence."""

    def __init__(self, message: str, imported: Any) -> None:
        super().__init__(message)
        self.imported = imported


def check_min_agreement(percent: float) -> None:
    if not 0 <= percent <= 100:
        raise InputError(f"{Option('min_agreement')} must be 0 to 100, not {percent}")


def check_agreement(
    path: str | os.PathLike[str], percent: float, claim: str, least: float, imported: Any
) -> None:
    if percent < least:
        raise DisagreementError(
            f"{path}: only {percent:.1f}% {claim}, and {Option('min_agreement')} is {least:g}",
            imported,
        )


def import_provenance(
    path: str | os.PathLike[str], original: Original, agreement: str
) -> dict[str, str]:
    return {
        "imported_from": Path(path).name,
        "imported_with": describe_original(original),
        "import_agreement": agreement,
    }


def describe_original(original: Original) -> str:
    """As options of the command."""
    words = []
    for name, value in vars(original).items():
        if value is not None and name != "classes":
            text = ",".join(f"{each:.6g}" for each in value) if np.ndim(value) else value
            words.append(f"--{name.replace('_', '-')} {text}")
    return " ".join(words)


def resolution(leak_shift: int, time_steps: int) -> float:
    """With integer currents, a voltage that is never rounded is a multiple of this."""
    return 0.5 ** (leak_shift * (time_steps - 1))


def firing_level(threshold: Any, leak_shift: int, time_steps: int) -> Any:
    """The level that such a voltage exceeds just when the core's is at least `threshold`."""
    return threshold - resolution(leak_shift, time_steps) / 2
