"""Submitting regions now and collecting them later, on devices that queue and that do not."""

from dataclasses import replace

import numpy as np
import pytest

from segsnn.sw.device.interface import submit
from segsnn.sw.device.reference import GoldenDevice, MismatchError, VerifiedDevice
from tests.sw.helpers import noise, small_model


class Late(GoldenDevice):
    """Gives its masks only when asked, and spoils them if told to."""

    spoiled, collected = False, 0

    def submit(self, regions):
        results = self.segment(regions)

        def collect():
            self.collected += 1
            return [replace(each, mask=each.mask + self.spoiled) for each in results]

        return collect


@pytest.mark.parametrize("kind", [GoldenDevice, lambda model: VerifiedDevice(Late(model), model)])
def test_results_come_in_any_order_though_the_array_is_used_again(kind):
    device, frame, pending = kind(small_model()), noise(0), []
    for seed in range(3):
        frame[:] = noise(seed)
        pending.append(submit(device, [frame]))
    for seed in (2, 0, 1):
        (wanted,) = GoldenDevice(small_model()).segment([noise(seed)])
        np.testing.assert_array_equal(pending[seed]()[0].mask, wanted.mask)


def test_a_verified_device_does_not_wait_and_compares_as_it_collects():
    inner = Late(small_model())
    inner.spoiled = True
    pending = submit(VerifiedDevice(inner, small_model()), [noise(0)])
    assert inner.collected == 0
    with pytest.raises(MismatchError, match="pixels differ"):
        pending()
