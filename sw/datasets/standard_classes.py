"""The classes of Cityscapes, CamVid and DSEC-Semantic, and which of them mean the same."""

from collections.abc import Collection

# Each in the order of its ids: for Cityscapes, the training ids.
CITYSCAPES_CLASSES = {
    "road": (128, 64, 128),
    "sidewalk": (244, 35, 232),
    "building": (70, 70, 70),
    "wall": (102, 102, 156),
    "fence": (190, 153, 153),
    "pole": (153, 153, 153),
    "traffic light": (250, 170, 30),
    "traffic sign": (220, 220, 0),
    "vegetation": (107, 142, 35),
    "terrain": (152, 251, 152),
    "sky": (70, 130, 180),
    "person": (220, 20, 60),
    "rider": (255, 0, 0),
    "car": (0, 0, 142),
    "truck": (0, 0, 70),
    "bus": (0, 60, 100),
    "train": (0, 80, 100),
    "motorcycle": (0, 0, 230),
    "bicycle": (119, 11, 32),
}
CAMVID_CLASSES = {
    "sky": (70, 130, 180),
    "building": (70, 70, 70),
    "pole": (153, 153, 153),
    "road": (128, 64, 128),
    "pavement": (244, 35, 232),
    "tree": (107, 142, 35),
    "sign": (220, 220, 0),
    "fence": (190, 153, 153),
    "car": (0, 0, 142),
    "pedestrian": (220, 20, 60),
    "bicyclist": (119, 11, 32),
}
DSEC_CLASSES = {
    "background": (0, 0, 0),
    "building": (70, 70, 70),
    "fence": (190, 153, 153),
    "person": (220, 20, 60),
    "pole": (153, 153, 153),
    "road": (128, 64, 128),
    "sidewalk": (244, 35, 232),
    "vegetation": (107, 142, 35),
    "car": (0, 0, 142),
    "wall": (102, 102, 156),
    "traffic sign": (220, 220, 0),
}

_CITYSCAPES, _CAMVID, _DSEC = range(3)
# A column for each of those. Of the rows that share a name, the commonest comes first.
_SAME_THINGS = (
    ("road", "road", "road"),
    ("sidewalk", "pavement", "sidewalk"),
    ("building", "building", "building"),
    ("wall", "building", "wall"),
    ("fence", "fence", "fence"),
    ("pole", "pole", "pole"),
    ("traffic sign", "sign", "traffic sign"),
    ("traffic light", "sign", "traffic sign"),
    ("vegetation", "tree", "vegetation"),
    ("terrain", "tree", "vegetation"),
    ("sky", "sky", "background"),
    ("person", "pedestrian", "person"),
    ("rider", "bicyclist", "person"),
    ("car", "car", "car"),
    ("truck", "car", "car"),
    ("bus", "car", "car"),
    ("train", "car", "car"),
)
# Between CamVid and DSEC these rows would join people and cars into one class.
_TWO_WHEELERS = (("bicycle", "bicyclist", "car"), ("motorcycle", "bicyclist", "car"))


def standard_pairs(names: Collection[str], others: Collection[str]) -> list[tuple[str, str]]:
    """Which of `names` overlap which of `others`, if both are standard. All in lower case."""
    ours, theirs = _column(names), _column(others)
    if ours is None or theirs is None:
        return []
    rows = (*_SAME_THINGS, *(_TWO_WHEELERS if _CITYSCAPES in (ours, theirs) else ()))
    pairs = dict.fromkeys((row[ours], row[theirs]) for row in rows)
    return [(name, other) for name, other in pairs if name in names and other in others]


def _column(names: Collection[str]) -> int | None:
    if set(names) == DSEC_CLASSES.keys():  # only all of them: nobody else's background is the sky
        return _DSEC
    if set(names) <= CAMVID_CLASSES.keys():
        return _CAMVID
    return _CITYSCAPES if set(names) <= CITYSCAPES_CLASSES.keys() else None
