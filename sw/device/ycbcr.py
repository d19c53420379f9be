"""Frames as YCbCr 4:2:0, which halves their bytes on the link."""

from segsnn.sw.device.pixel_forms import to_ycbcr as encode

__all__ = ["encode"]
