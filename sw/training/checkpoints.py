"""The files of a training run. It overwrites none but its own checkpoint."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from segsnn.golden.atomic import atomic_write, remove_partial_files
from segsnn.golden.errors import InputError, Option
from segsnn.golden.model import Model
from segsnn.golden.model_file import load_model, save_model
from segsnn.sw.output.lock import locked_folder
from segsnn.sw.readers.files import reading
from segsnn.sw.training.recipes import Recipe

FORMAT = "segsnn-checkpoint-1"
_OUT = Option("out")


class RunFiles:
    """`MODEL`, and beside it a folder `MODEL.run` for the checkpoint and TensorBoard's logs."""

    def __init__(self, out: Path) -> None:
        if out.is_dir():
            raise InputError(f"{_OUT}: {out} is a folder; name the model file to write")
        self.out = out
        self.folder = out.with_name(f"{out.name}.run")
        self._checkpoint = self.folder / "checkpoint.pt"
        if os.path.lexists(out) and not self._checkpoint.exists():
            raise self._taken()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep a second run with the same `--out` away."""
        with locked_folder(self.folder):
            remove_partial_files(self.folder)
            yield

    def earlier_recipe(self) -> Recipe | None:
        """The recipe that a checkpoint's run began with, whatever the defaults are now."""
        if not self._checkpoint.exists():
            return None
        settings, _ = self._read()
        with reading(self._checkpoint, "a checkpoint"):
            names = (field.name for field in fields(Recipe) if field.name in settings)
            return Recipe(**{name: _as_tuples(json.loads(settings[name])) for name in names})

    def resume(self, settings: Mapping[str, str], steps: int) -> dict[str, Any] | None:
        """The state that a run with these very settings left, if there was one."""
        if not self._checkpoint.exists():
            return None
        earlier, state = self._read()
        changes = [
            f"{name} was {value} and is now {settings.get(name)}"
            for name, value in earlier.items()
            if value != settings.get(name)
        ]
        if changes:
            raise InputError(
                f"{_OUT}: {self.folder} belongs to another run ({'; '.join(changes)}): "
                "choose another name, or repeat that run's command to resume it"
            )
        if state["step"] < steps and os.path.lexists(self.out):
            raise self._taken()
        return state

    def save_checkpoint(self, settings: Mapping[str, str], state: Mapping[str, Any]) -> None:
        with atomic_write(self._checkpoint) as partial, partial.open("wb") as file:
            torch.save({"format": FORMAT, "settings": dict(settings), "state": state}, file)

    def save_model(self, model: Model) -> None:
        if not os.path.lexists(self.out):
            save_model(model, self.out)
            return
        recorded = load_model(self.out).provenance
        if not (recorded and _upgraded(recorded).items() <= model.provenance.items()):
            raise self._taken()

    def _read(self) -> tuple[dict[str, str], dict[str, Any]]:
        with reading(self._checkpoint, "a checkpoint"):
            saved = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            if saved["format"] != FORMAT:
                raise ValueError(f"its format is {saved['format']}, not {FORMAT}")
            return _upgraded(saved["settings"]), saved["state"]

    def _taken(self) -> InputError:
        return InputError(f"{_OUT}: {self.out} exists: choose another name, or move it away")


def _upgraded(settings: Mapping[str, str]) -> dict[str, str]:
    """Settings without an input read frames. Those without shares mixed in at most one further
    data set, as a twelfth."""
    upgraded = {"input": '"frames"', **settings}
    if "shares" in settings:
        return upgraded
    if "also" not in settings:
        return upgraded | {"also": "[]"}
    return upgraded | {"also": f"[{settings['also']}]", "shares": "[11.0, 1.0]"}


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
