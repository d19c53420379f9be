"""Labels as labelme saves them: a JSON file of shapes for each image."""

import json
import math
from base64 import b64decode
from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.class_list import ClassList, display_colours
from segsnn.sw.datasets.class_map import NO_CLASS
from segsnn.sw.datasets.labelled import IGNORED, Decoded, Sample
from segsnn.sw.datasets.pairing import images_by_name, pair_by_name
from segsnn.sw.readers.files import list_folder, reading
from segsnn.sw.readers.footage import check_pixel_count

BACKGROUND = "_background_"
_KIND = "labelme's JSON"
_LINE_WIDTH, _POINT_RADIUS = 10, 5  # as labelme exports them
_FARTHEST = 100_000  # pixels from the corner: the time to draw a shape grows with its size


def has_label_files(folder: Path) -> bool:
    return any(map(_is_label_file, _json_files(folder).values()))


def pair_label_files(images: Path, labels: Path, origin: str) -> list[Sample]:
    """labelme saves no file for an image that nobody has labelled, so those are left out."""
    pictures = images_by_name(images)
    files = {
        name: path
        for name, path in _json_files(labels).items()
        if name in pictures or _is_label_file(path)
    }
    labelled = {name: path for name, path in pictures.items() if name in files}
    pairs = pair_by_name(images, labelled or pictures, labels, files)
    return [Sample(image, file, images, origin) for image, file in pairs]


def classes_drawn(samples: Iterable[Sample]) -> ClassList:
    """The background, and then every label in alphabetical order."""
    labels: dict[str, str] = {}
    for sample in samples:
        with reading(sample.mask, _KIND):
            for label in map(_label, _load(sample.mask)["shapes"]):
                labels.setdefault(label.casefold(), label)
    labels.pop(BACKGROUND, None)
    return dict.fromkeys([BACKGROUND, *(labels[key] for key in sorted(labels))], ())


class LabelFiles:
    """Draws a file's shapes in their order, so that the later covers the earlier."""

    def __init__(self, listed: ClassList, samples: Iterable[Sample]) -> None:
        self._ids = {name.casefold(): index for index, name in enumerate(display_colours(listed))}
        self._uncovered = self._ids.get(BACKGROUND, self._ids.get("background", IGNORED))
        self._ids |= {BACKGROUND: self._uncovered, NO_CLASS: IGNORED}
        self._samples = {sample.mask: sample for sample in samples}

    def __call__(self, path: Path) -> Decoded:
        with reading(path, _KIND):
            record = _load(path)
            size = record.get("imageWidth"), record.get("imageHeight")
            if None in size:  # early versions did not record it
                size = self._samples[path].image_size()
            check_pixel_count(path, *size)
            mask = Image.new("L", size, self._uncovered)
            for shape in record["shapes"]:
                if (class_id := self._ids.get(_label(shape).casefold())) is None:
                    raise InputError(f"{path}: the list of classes lacks {_label(shape)!r}")
                _draw(mask, shape, class_id)
        return Decoded(np.asarray(mask), {})


def _draw(mask: Image.Image, shape: Mapping[str, Any], class_id: int) -> None:
    draw, kind = ImageDraw.Draw(mask), shape.get("shape_type") or "polygon"
    points = [(float(x), float(y)) for x, y in shape["points"]]
    if not all(abs(coordinate) <= _FARTHEST for point in points for coordinate in point):
        raise ValueError(f"a point of {_label(shape)!r} lies far outside the image")
    match kind, points:
        case "polygon" | "oriented_rectangle", [_, _, _, *_]:
            draw.polygon(points, class_id)
        case "rectangle", [_, _] | [_, _, _, _]:  # some forks of labelme save all four corners
            xs, ys = zip(*points, strict=True)
            draw.rectangle((min(xs), min(ys), max(xs), max(ys)), class_id)
        case "circle", [centre, rim]:
            draw.circle(centre, math.dist(centre, rim), class_id)
        case "point", [centre]:
            draw.circle(centre, _POINT_RADIUS, class_id)
        case "line" | "linestrip", [_, _, *_]:
            draw.line(points, class_id, _LINE_WIDTH, joint="curve")
        case "mask", [(left, top), _]:
            with Image.open(BytesIO(b64decode(shape["mask"])), formats=["PNG"]) as patch:
                covered = Image.fromarray(np.asarray(patch) > 0)
            mask.paste(class_id, (round(left), round(top)), covered)
        case _:
            raise ValueError(f"{_label(shape)!r} is a {kind} of {len(points)} points")


def _label(shape: Mapping[str, Any]) -> str:
    if not isinstance(label := shape["label"], str) or not label.strip():
        raise ValueError("a shape has no label")
    return label.strip()


def _load(path: Path) -> Any:
    return json.loads(path.read_text("utf-8-sig"))


def _json_files(folder: Path) -> dict[str, Path]:
    files = list_folder(folder) if any(folder.glob("*.[jJ][sS][oO][nN]")) else []
    return {path.stem: path for path in files if path.suffix.lower() == ".json" and path.is_file()}


def _is_label_file(path: Path) -> bool:
    return b'"shapes"' in path.read_bytes()
