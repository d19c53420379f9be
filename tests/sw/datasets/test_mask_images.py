from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from segsnn.sw.datasets.layouts import open_dataset
from tests.sw.datasets.scenes import TINY, scene, write_pairs

TRUTH = scene(0)[1]
BINARY = np.uint8(TRUTH > 0)
SKY, ROAD, CAR = COLOURS = [(70, 130, 180), (128, 64, 128), (0, 0, 142)]
BLACK, WHITE, RED = (0, 0, 0), (255, 255, 255), (255, 0, 0)
NAMES = "sky\nroad\ncar"
COLOURED = "sky #4682b4\nroad #804080\ncar #00008e"
WHITE_FIRST = "sky #ffffff\nroad #000000"


def grey(array, dtype=np.uint8):
    return Image.fromarray(np.asarray(array, dtype))


def painted(colours, ids=TRUTH):
    return grey(np.array(colours)[ids])


def indexed(palette, indices=TRUTH):
    image = grey(indices)
    image.putpalette(np.uint8(palette).tobytes())
    return image


def write(root, classes, *masks):
    write_pairs(root / "images", root / "masks", len(masks))
    for index, mask in enumerate(masks):
        mask.save(root / f"masks/{index:06d}.png")
    (root / "classes.txt").write_text(classes)
    return root


def without(class_id):
    return np.where(class_id == TRUTH, 255, TRUTH)


READABLE = {
    "16 bits": (NAMES, grey(TRUTH, np.uint16), TRUTH),
    "ids in three channels": (COLOURED, grey(TRUTH).convert("RGB"), TRUTH),
    "ids with opaque alpha": (NAMES, grey(without(1)).convert("LA"), without(1)),
    "ids beside a black class": ("a #ffffff\nb\nc #000000", grey(without(1)), without(1)),
    "ids beside grey classes": (WHITE_FIRST, grey(without(2)), without(2)),
    "palette for show": (COLOURED, indexed([BLACK, RED, WHITE]), TRUTH),
    "palette of greys, reordered": (NAMES, indexed([[2] * 3, [1] * 3, BLACK], 2 - TRUTH), TRUTH),
    "palette of greys beside a black class": ("a\nb\nc #000000", grey(TRUTH).convert("P"), TRUTH),
    "palette in order": (COLOURED, indexed(COLOURS), TRUTH),
    "palette reversed": (COLOURED, indexed(COLOURS[::-1], 2 - TRUTH), TRUTH),
    "palette shifted": (COLOURED, indexed([RED] * 7 + COLOURS, TRUTH + 7), TRUTH),
    "palette of an editor": (COLOURED, painted(COLOURS).quantize(), TRUTH),
    "palette padded with black": (
        "sky #000000\nroad\ncar",
        indexed([BLACK, ROAD] + [BLACK] * 254, without(2)),
        without(2),
    ),
    "colours": (COLOURED, painted(COLOURS), TRUTH),
    "colours with alpha": (COLOURED, painted(COLOURS).convert("RGBA"), TRUTH),
    "two colours, one class": ("sky #4682b4\nroad #804080 #00008e", painted(COLOURS), BINARY),
    "an ignored colour": (f"{COLOURED}\n__ignore__ #ff0000", painted([SKY, RED, CAR]), without(1)),
    "transparent": (
        f"{COLOURED}\n__ignore__ #000000",
        painted([(*SKY, 255), (*ROAD, 0), (*CAR, 255)]),
        without(1),
    ),
    "one bit": ("sky\nroad", grey(BINARY, bool), BINARY),
    "one bit, named": (WHITE_FIRST, grey(BINARY, bool), 1 - BINARY),
    "0 and 255, named": (WHITE_FIRST, grey(255 * BINARY), 1 - BINARY),
    "0 and 255 in a palette, named": (WHITE_FIRST, grey(255 * BINARY).convert("P"), 1 - BINARY),
    "three greys, named": ("a #000000\nb #7f7f7f\nc #fefefe", grey(127 * TRUTH), TRUTH),
}


@pytest.mark.parametrize(("classes", "mask", "truth"), READABLE.values(), ids=READABLE)
def test_read_rightly(tmp_path, classes, mask, truth):
    dataset = open_dataset(write(tmp_path, classes, mask))
    dataset.check_masks(dataset.split("train"))
    np.testing.assert_array_equal(dataset.read(dataset.split("train")[0])[1], truth)


REFUSED = {
    "0 and 255": ("sky\nroad", [grey(255 * BINARY)], "255 is ignored"),
    "0 and 255, other colours": (COLOURED, [grey(255 * BINARY)], "#000000 and NAME #ffffff"),
    "0 and 255 in three channels": (NAMES, [grey(255 * BINARY).convert("RGB")], "255 is ignored"),
    "0 and 255 in a palette": (NAMES, [grey(255 * BINARY).convert("P")], "255 is ignored"),
    "0 and 65535": (NAMES, [grey(65535 * np.uint16(BINARY), np.uint16)], "label id 65535"),
    "all ignored": (NAMES, [grey(TRUTH | 255)], "fewer than two classes"),
    "ids from 1": (NAMES, [grey(TRUTH + 1)], "label id 3"),
    "another size": (NAMES, [grey(TRUTH[:, 1:])], "is 63x48"),
    "colours not listed": (NAMES, [painted(COLOURS)], "no class has #"),
    "a stray colour": (COLOURED, [painted([SKY, ROAD, RED])], "no class has #ff0000"),
    "blue for red": (COLOURED, [painted([colour[::-1] for colour in COLOURS])], "no class has #"),
    "a shared colour": (
        "sky #4682b4\nroad #804080\ncar #804080",
        [painted([SKY, ROAD, ROAD])],
        "share",
    ),
    "soft edges": (COLOURED, [painted([(*SKY, 255), (*ROAD, 128), (*CAR, 255)])], "blended"),
    "a palette partly in another order": (COLOURED, [indexed([ROAD, SKY, RED])], "#ff0000"),
    "a rounded palette in another order": (
        COLOURED,
        [indexed(np.add(COLOURS[::-1], 1))],
        "no class",
    ),
    "palettes that disagree": (
        NAMES,
        [indexed(COLOURS), indexed(COLOURS[::-1], 2 - TRUTH)],
        "000000.png, but 0 in",
    ),
}


@pytest.mark.parametrize(("classes", "masks", "cause"), REFUSED.values(), ids=REFUSED)
def test_refused_alike_by_train_and_eval(segsnn, tmp_path, out, classes, masks, cause):
    root = write(tmp_path / "set", classes, *masks)
    message = segsnn.refused("eval", root, "--device", "golden")
    assert cause in message
    assert str(root / "masks") in message
    assert segsnn.refused("train", root, "--out", out, *TINY, "--steps", 1) == message


@pytest.mark.parametrize("part", ["images", "masks"])
def test_a_file_of_several_pictures_is_refused_by_both(segsnn, tmp_path, out, part):
    root = write(tmp_path / "set", NAMES, grey(TRUTH), grey(TRUTH))
    grey(TRUTH).save(root / part / "000001.png", save_all=True, append_images=[grey(BINARY)])
    assert "several pictures" in segsnn.refused("eval", root, "--device", "golden")
    assert "several pictures" in segsnn.refused("train", root, "--out", out, *TINY, "--steps", 1)


def test_a_frame_of_one_class_can_be_scored_alone(segsnn, tmp_path):
    root = write(tmp_path, NAMES, grey(0 * TRUTH), grey(TRUTH))
    assert segsnn("eval", root, "--device", "golden", "--frames", ":1")["frames_scored"] == 1


def test_litter_and_letter_case(folder):
    masks = folder / "train/masks"
    (masks / "000002.png").rename(masks / "000002.PNG")
    for litter in ("._000001.png", "Thumbs.db", "notes.txt", "000001.json"):
        (masks / litter).write_bytes(b"x")
    dataset = open_dataset(folder)
    assert len(dataset.split("train")) == 8
    np.testing.assert_array_equal(dataset.read(dataset.split("train")[2])[1], scene(2)[1])


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("val/masks/000002.png", grey(TRUTH + 3).save, "label id 3"),
        ("val/masks/000000.png", lambda path: grey(TRUTH).save(path, "JPEG"), "JPEG"),
        ("train/masks/000009.png", grey(TRUTH).save, "has no image"),
        ("train/images/000009.png", grey(TRUTH).save, "has no mask"),
        ("train/images/000007.png", lambda p: p.write_bytes(p.read_bytes()[:500]), "truncated"),
    ],
)
def test_bad_file_is_named_before_training(segsnn, folder, out, file, damage, cause):
    damage(folder / file)
    message = segsnn.refused("train", folder, "--out", out, *TINY)
    assert str(folder / file) in message
    assert cause in message
    assert not list(out.parent.glob(f"{out.name}*"))


def test_masks_that_have_been_read_are_checked_without_decoding_them_all_again(tmp_path):
    opened, decoded = open_dataset(write(tmp_path, COLOURED, *[painted(COLOURS)] * 4)), []
    dataset = replace(opened, decode=lambda path: decoded.append(path) or opened.decode(path))
    for sample in (samples := dataset.split("train")):
        dataset.read_mask(sample)
    dataset.check_masks(samples)
    assert decoded == [sample.mask for sample in (*samples, samples[0])]
