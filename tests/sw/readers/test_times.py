"""Files of the frames' times."""

import pytest

from tests.sw.helpers import report, write_images
from tests.sw.readers.inputs import only

FORMS = {
    "microseconds": "0\n50000\n1000000\n",
    "seconds": "0\n0.05\n1\n",
    "DAVIS": "0.000000000 images/a.png\n0.050000000 images/b.png\n1.000000000 images/c.png\n",
    "a header": "\ufefftimestamp\r\n0.0\r\n0.05\r\n1.0\r\n\r\n",
    "a title": "Drive 7\n\nframe,time\n4,0.0\n8,0.05\n9,1.0\n,\n",
    "EuRoC": "#timestamp [ns],filename\n0,a.png\n50000000,b.png\n1000000000,c.png\n",
    "milliseconds": '"time (ms)"\n"0"\n"50"\n"1000"\n',
    "v2e": "# frame times\n0\t0.000000\n1\t0.050000\n2\t1.000000\n",
    "exposures": "# exposure_start_us, exposure_end_us\n0, 900\n50000, 50900\n1000000, 1000900\n",
    "decimal commas": "Zeit;Bild\n0;a.png\n0,05;b.png\n1;c.png\n",
    "names first, in another order": "in\\c.png 1.0\nin\\a.png 0.0\nin\\b.png 0.05\n",
    "bare names first": "left_a,0\nleft_b,50000\nleft_c,1000000\n",
    "names with spaces": "0,my frame 1.png\n50000,my frame 2.png\n1000000,my frame 3.png\n",
    "pandas": ",time\n0,0.0\n1,50000.0\n2,1000000.0\n",
    "NumPy": "0.000000000000000000e+00\n5.000000000000000000e+04\n1.000000000000000000e+06\n",
}


@pytest.fixture
def images(tmp_path):
    return write_images(tmp_path / "in", ["a.png", "b.png", "c.png"])


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_as_people_save_them(tmp_path, images, text):
    (file := tmp_path / "times.txt").write_bytes(text.encode())
    assert only(images, times=file).times == [0, 50_000, 1_000_000]


@pytest.mark.parametrize(
    ("text", "unit", "times"),
    [
        ("1468939993.067416\n1468939993.1\n1468939994", None, [67_416, 100_000, 1_000_000]),
        ("1468939993067.416\n1468939993100\n1468939994000", "ms", [67_416, 100_000, 1_000_000]),
        ("1468939993.0\n1468939994.0\n1468939995.0", None, [0, 1_000_000, 2_000_000]),
    ],
)
def test_times_since_1970_keep_their_microseconds(tmp_path, images, text, unit, times):
    (file := tmp_path / "times.txt").write_text(text)
    found = only(images, times=file, frame_time_unit=unit).times
    assert [time - 1468939993 * 10**6 for time in found] == times


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n0,05\n0,1\n", "write decimals with a point"),
        ("0\nsoon\n2\n", "line 2, 'soon', lacks a time"),
        ("0\nnan\n2\n", "line 2"),
        ('"0"\n"50,000"\n"100,000"\n', "line 2"),
        ("0\n50 000\n100 000\n", "line 2"),
        ("1.46894E+15\n1.46895E+15\n1.46896E+15\n", "a spreadsheet has rounded"),
        ("", "has 0 times"),
    ],
)
def test_bad_times(tmp_path, images, refused, text, cause):
    (file := tmp_path / "times.txt").write_text(text)
    message = refused(images, "--times", file)
    assert "times.txt" in message and cause in message


def test_a_davis_recording(tmp_path, run, out):
    folder = write_images(tmp_path / "images", [f"frame_{index:08}.png" for index in range(2)])
    (times := tmp_path / "images.txt").write_text(
        "0.019197999 images/frame_00000000.png\n0.063263000 images/frame_00000001.png\n"
    )
    (events := tmp_path / "events.txt").write_text(
        "0.019197000 1 1 1\n0.019198000 2 2 0\n0.063262000 47 31 1\n0.063263000 3 3 1\n"
    )
    assert run(folder, "--events", events, "--times", times, "--gate", "paper").status == 0
    assert [region["events"] for region in report(out)["frames"][1]["regions"]] == [1, 0, 1]
