"""The data set that a teacher writes, a frame at a time, so that a stopped run resumes."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
from PIL import Image
from torch import nn

from segsnn.golden.atomic import atomic_write, remove_partial_files
from segsnn.golden.errors import InputError, Option
from segsnn.sw.datasets.labelled import Dataset, Mask, colour_code
from segsnn.sw.frames import Pixels
from segsnn.sw.output.lock import locked_folder
from segsnn.sw.output.pictures import palette_mask
from segsnn.sw.readers.files import list_folder, reading


class TaughtFolder:
    """`classes.txt` comes last, so the folder opens as a data set only once it is complete.

    `settings` are all that decide the labels: a folder made with others is refused.
    """

    def __init__(self, path: Path, like: Dataset, settings: Mapping[str, object]) -> None:
        self._path, self._like = path, like
        self._settings = {name: json.dumps(value) for name, value in settings.items()}
        self._decoder_file = path / "teacher.safetensors"
        self._images, self._masks = path / "images", path / "masks"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with locked_folder(self._path):
            self._check_owner()
            for folder in (self._path, self._images, self._masks):
                remove_partial_files(folder)
            yield

    def load_decoder(self, decoder: nn.Module) -> bool:
        """Whether an earlier run had fitted one."""
        if found := self._decoder_file.exists():
            with reading(self._decoder_file, "a teacher"):
                safetensors.torch.load_model(decoder, self._decoder_file)
        return found

    def save_decoder(self, decoder: nn.Module) -> None:
        with atomic_write(self._decoder_file) as partial:
            safetensors.torch.save_model(decoder, str(partial), self._settings)

    def has(self, name: str) -> bool:
        return (self._masks / f"{name}.png").exists()

    def add(self, name: str, pixels: Pixels, mask: Mask) -> None:
        pictures = Image.fromarray(pixels), palette_mask(mask, self._like.colours)
        for folder, picture in zip((self._images, self._masks), pictures, strict=True):
            folder.mkdir(exist_ok=True)
            with atomic_write(folder / f"{name}.png", sync=False) as partial:
                picture.save(partial, compress_level=1)

    def complete(self) -> None:
        pairs = zip(self._like.classes, self._like.colours, strict=True)
        lines = (f"{name} {colour_code(colour)}\n" for name, colour in pairs)
        with atomic_write(self._path / "classes.txt") as partial:
            partial.write_text("".join(lines), "utf-8")

    def _check_owner(self) -> None:
        where = f"{Option('out')}: {self._path}"
        if not self._decoder_file.exists():
            if list_folder(self._path):
                raise InputError(f"{where} is not empty: choose a new folder")
            return
        with reading(self._decoder_file, "a teacher"):
            file: Any = safetensors.safe_open(self._decoder_file, "pt")
            earlier = file.metadata() or {}
        if changed := [name for name, now in self._settings.items() if earlier.get(name) != now]:
            raise InputError(
                f"{where} was labelled with other {' and '.join(changed)}: choose a new folder, "
                "or repeat that run's command to resume it"
            )
