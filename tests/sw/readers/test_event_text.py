"""Events as text."""

import pytest

from tests.sw.readers.inputs import COUNTED, counted, only, steady_events

FORMS = {  # what comes first, and each line
    "DAVIS": ("", "{s:.9f} {x} {y} 1\n"),
    "v2e": ("#!events.txt\n# Format is time (float s), x, y, polarity\n", "{s} {x} {y} 0\n"),
    "E2VID": ("160 120\n", "{s:.12f} {x} {y} -1\n"),
    "microseconds": ("", "{us} {x} {y} 1\n"),
    "NumPy": ("", "{s:.18e} {x:.18e} {y:.18e} 1.0e+00\n"),
    "Windows": ("\ufefft,x,y,p\r\n", "{s},{x},{y},1\r\n\r\n"),
    "quoted": ('Drive 7\n\n"t","x","y","p"\n', '"{s}","{x}","{y}","1",\n,,,\n'),
    "decimal commas": ("t;x;y;p\n", "{comma};{x};{y};1\n"),
    "tabs": ("", "{comma}\t{x}\t{y}\t1\r"),
    "another order": ("x, y, polarity, Timestamp\n", "{x}, {y}, True, {us}\n"),
    "a stated unit": ("# time [ms] x y p\n", "{ms} {x} {y} 1\n"),
    "pandas": (",t,x,y,p\n", "{n},{us},{x},{y},1\n"),
}


@pytest.mark.parametrize(("opening", "line"), FORMS.values(), ids=FORMS)
def test_as_people_save_them(tmp_path, clip, opening, line, monkeypatch):
    monkeypatch.setattr("segsnn.sw.readers.event_text.PACKET", 199)
    lines = (
        line.format(
            n=n, us=t, ms=t / 1e3, s=t / 1e6, comma=str(t / 1e6).replace(".", ","), x=x, y=y
        )
        for n, (t, x, y) in enumerate(zip(*steady_events(), strict=True))
    )
    (file := tmp_path / "events.TXT").write_bytes((opening + "".join(lines)).encode())
    assert counted(only(clip, events=file)) == COUNTED


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"t x y p\n", "holds no events"),
        (b"0.0 1 1 1\n\n0.1 2\n", "line 3, '0.1 2', is not numbers t x y p"),
        (b"0.0 1 1 1\n0.1 2 two 1\n", "line 2"),
        (b"0.0 1 1 1\n0.1 2 2 1 0.2 3 3 1\n", "line 2"),
        (b"t,x,y,p\nNaN,1,1,1\n0.1,2,2,1\n", "is no time"),
        (b'x,y,t\n1,1,"1,000"\n', "line 2"),
        (b"x;y;p;t\n1;1;0;1 000 000\n", "line 2"),
        (b"5,5,1,100\n6,5,0,900\n", "a header may name another order"),
        (b"0.1 1 1 1\n0.0 1 1 1\n", "times are out of order"),
        ("0.0 1 1 1\n".encode("utf-16"), "cannot be read as UTF-8 text"),
    ],
)
def test_bad_text(tmp_path, clip, refused, data, cause):
    (file := tmp_path / "events.csv").write_bytes(data)
    message = refused(clip, "--events", file)
    assert "events.csv" in message and cause in message
