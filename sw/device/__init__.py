"""What segments a region: the gateware behind a pipe, or the golden model."""

from typing import Literal, get_args

PixelFormat = Literal["rgb", "ycbcr420", "compact"]  # in which a region travels to a device
PIXEL_FORMATS = get_args(PixelFormat)
