"""Devices that leave the network out of a test of the gate."""

import numpy as np

from segsnn.sw.device.interface import RegionResult
from segsnn.sw.device.reference import GoldenDevice


class Blank(GoldenDevice):
    """Gates as the golden device does, and answers at once with one class."""

    def segment(self, regions):
        return [RegionResult(np.zeros(each.shape[:2], np.uint8), {}, {}, None) for each in regions]
