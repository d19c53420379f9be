"""A window that shows each frame under its mask as it is made."""

import signal
import time

from matplotlib import pyplot
from matplotlib.image import AxesImage

from segsnn.golden.errors import InputError, Option
from segsnn.sw.frames import Frame, resize
from segsnn.sw.output.tint import tinted
from segsnn.sw.pipeline import FrameResult

SHARE_OF_TIME_DRAWING = 0.3  # above which frames are left unshown


class Window:
    """Closing it acts as Ctrl-C does."""

    def __init__(self) -> None:
        refusal = InputError(
            f"{Option('show', True)} needs a display, and Tk or Qt for matplotlib to open a window "
            f"with: without them, write a video with {Option('video', True)}"
        )
        try:
            self._figure = pyplot.figure("segsnn", figsize=(9.6, 6.6))
        except ImportError:  # of the back end that the user's settings name
            raise refusal from None
        if not self._figure.canvas.required_interactive_framework:
            self.close()
            raise refusal
        self._image: AxesImage | None = None
        self._next_drawing = 0.0

    def show(self, frame: Frame, result: FrameResult) -> None:
        if (began := time.perf_counter()) < self._next_drawing:
            return
        picture = resize(tinted(frame.pixels, result.mask, result.model.colours))
        if self._image is None:
            axes = self._figure.add_axes((0, 0, 1, 1))
            axes.set_axis_off()
            self._image = axes.imshow(picture, interpolation="nearest")
            self._figure.show()
        self._image.set_data(picture)
        self._figure.canvas.draw_idle()
        self._figure.canvas.flush_events()
        self._next_drawing = began + (time.perf_counter() - began) / SHARE_OF_TIME_DRAWING
        if not pyplot.fignum_exists("segsnn"):
            signal.raise_signal(signal.SIGINT)

    def close(self) -> None:
        pyplot.close(self._figure)
