"""The shipped models. This module is light, so that the command line can list their names."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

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

    return load_model(model_path(name))
