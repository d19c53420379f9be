"""Labels against predictions, on the classes that a data set and a model can both tell apart."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.class_map import BUILT_IN, ClassMap
from segsnn.sw.datasets.labelled import Dataset, Mask, id_table, ids_among, resize_mask
from segsnn.sw.frames import size_of

_BAND = 1024  # rows counted at a time, since OpenCV's counts are float32


class ScoredClass(NamedTuple):
    """The classes of the data set and of the model that are scored as one."""

    labelled: list[str]
    predicted: list[str]


class Confusion:
    """Pixels by true and predicted class. Scores are percentages, and None where undefined.

    `classes` are the model's. To predict one that the data set does not know is a miss.
    """

    def __init__(
        self, classes: Sequence[str], dataset: Dataset | None, class_map: ClassMap = BUILT_IN
    ) -> None:
        self.classes = scored_classes(classes, dataset, class_map) if dataset else {}
        if len(self.classes) == 1:  # it would score 100
            raise InputError(
                f"{class_map.path or 'the built-in map'} leaves fewer than two classes to score"
            )
        count, scored = len(self.classes), self.classes.values()
        self._rows = _table(dataset.classes if dataset else (), [s.labelled for s in scored])
        self._columns = _table(classes, [s.predicted for s in scored])
        self.pixels = np.zeros((count, count + 1), np.int64)

    def add(self, labels: Mask, mask: Mask) -> None:
        """`mask` holds the model's ids, and is scored at the size of `labels`."""
        true = cv2.LUT(labels, self._rows)  # ignored labels lie past the last row
        predicted = cv2.LUT(resize_mask(mask, size_of(labels)), self._columns)
        rows, columns = self.pixels.shape
        for top in range(0, len(labels), _BAND):
            band = [true[top : top + _BAND], predicted[top : top + _BAND]]
            counts = cv2.calcHist(band, [0, 1], None, [rows, columns], [0, rows, 0, columns])
            self.pixels += counts.astype(np.int64)

    @property
    def iou(self) -> dict[str, float | None]:
        hits = self.pixels.diagonal()
        unions = self.pixels.sum(axis=1) + self.pixels.sum(axis=0)[:-1] - hits
        return dict(zip(self.classes, map(percent, hits, unions), strict=True))

    @property
    def recall(self) -> dict[str, float | None]:
        shares = map(percent, self.pixels.diagonal(), self.pixels.sum(axis=1))
        return dict(zip(self.classes, shares, strict=True))

    @property
    def miou(self) -> float | None:
        scores = [score for score in self.iou.values() if score is not None]
        return sum(scores) / len(scores) if scores else None

    @property
    def pixel_accuracy(self) -> float | None:
        return percent(self.pixels.trace(), self.pixels.sum())


def scored_classes(
    classes: Sequence[str], dataset: Dataset, class_map: ClassMap
) -> dict[str, ScoredClass]:
    """Classes of the data set that overlap the same class of the model become one."""
    ids_among(dataset, classes, "the model", class_map)  # refuses a class that overlaps none
    groups: list[tuple[set[str], set[str]]] = []  # of new names: the data set's, and the model's
    ours, theirs = (list(map(class_map.rename, side)) for side in (dataset.classes, classes))
    for name, ids in zip(ours, class_map.counterparts(dataset.classes, classes), strict=True):
        labelled, predicted = {name}, {theirs[index] for index in ids}
        for group in [group for group in groups if name in group[0] or group[1] & predicted]:
            groups.remove(group)
            labelled, predicted = labelled | group[0], predicted | group[1]
        if predicted:
            groups.append((labelled, predicted))
    scored = [
        ScoredClass(
            [name for name in dataset.classes if class_map.rename(name) in labelled],
            [name for name in classes if class_map.rename(name) in predicted],
        )
        for labelled, predicted in sorted(groups, key=lambda group: min(map(ours.index, group[0])))
    ]
    # Named by the side with the coarser classes.
    by_dataset = [dict.fromkeys(map(class_map.rename, each.labelled)) for each in scored]
    by_model = [dict.fromkeys(map(class_map.rename, each.predicted)) for each in scored]
    names = min(by_dataset, by_model, key=lambda side: sum(map(len, side)))
    return dict(zip(map(" + ".join, names), scored, strict=True))


def percent(part: float, whole: float) -> float | None:
    return float(100 * part / whole) if whole else None


def _table(classes: Sequence[str], groups: Sequence[Sequence[str]]) -> Mask:
    """From a class's id to the place of its group, or to the place after the last."""
    places = {classes.index(name): place for place, group in enumerate(groups) for name in group}
    return id_table(places, default=len(groups))
