"""The shipped models. This module is light, so that the command line can list their names."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from segsnn.golden.errors import InputError, wrong_argument

if TYPE_CHECKING:
    from segsnn.golden.model import Model

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.safetensors"))}
DEFAULT_MODEL = "drive"
EVENT_MODEL = "events"  # the default for events without frames


def model_path(name: str | os.PathLike[str]) -> Path:
    """A string that names a shipped model means that one. All else is a file, as `./drive` is."""
    return SHIPPED[name] if isinstance(name, str) and name in SHIPPED else Path(name)


def open_model(name: str | os.PathLike[str] = DEFAULT_MODEL) -> Model:
    from segsnn.golden.model_file import load_model

    if not isinstance(name, str | os.PathLike):
        raise wrong_argument("model", "a shipped model's name or a file", name)
    path = model_path(name)
    if str(name).isalpha() and not os.path.lexists(path):
        raise InputError(f"{name}: no such model file; the shipped models are {', '.join(SHIPPED)}")
    return load_model(path)
