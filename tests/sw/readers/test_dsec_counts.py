"""One frame's events of DSEC, by random access."""

import numpy as np
import pytest

from segsnn.golden.errors import InputError
from segsnn.sw.readers.dsec import find_sequences
from segsnn.sw.readers.dsec_counts import check_events, read_counts
from tests.sw.helpers import write_sequence


def test_counts_are_rectified_and_since_the_frame_before(tmp_path):
    (sequence,) = find_sequences(write_sequence(tmp_path))
    found = [np.argwhere(read_counts(sequence, sequence.frames[i])).tolist() for i in (2, 0, 1)]
    assert found == [[[0, 11, 0], [95, 511, 0]], [], [[95, 212, 1], [95, 213, 1], [439, 511, 1]]]


def test_a_sequence_without_events_is_refused(tmp_path):
    home = write_sequence(tmp_path)
    (home / "events/left/events.h5").unlink()
    with pytest.raises(InputError, match=r"events\.h5 is missing"):
        check_events(*find_sequences(home))
