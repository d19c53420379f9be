import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from segsnn.golden.integer import IntegerNetwork
from segsnn.sw.api import Frame, InputError, spike_raster
from segsnn.sw.frames import NO_EVENTS
from tests.notebook_pages import ODD_NAMES, with_odd_names
from tests.sw.helpers import noise, small_model

MODEL = replace(small_model(), time_steps=3)
CLIP = [noise(0), noise(1)]


def test_it_holds_the_golden_models_spikes():
    raster = spike_raster(MODEL, iter(CLIP), neurons=20)
    assert repr(raster) == "<SpikeRaster: 40 neurons, 2 frames>"
    for name in ("stem", "middle"):
        trains = np.concatenate([IntegerNetwork(MODEL).spike_trains(each)[name] for each in CLIP])
        assert len({tuple(place) for place in raster.neurons[name]}) == 20
        for column, (channel, y, x) in zip(
            raster.spikes[name].T, raster.neurons[name], strict=True
        ):
            assert column.tolist() == trains[:, channel, y, x].tolist()
        assert 0 < raster.spikes[name].mean() < 1


def test_the_plot_has_a_dash_at_each_spike_and_names_as_text():
    raster = spike_raster(with_odd_names(MODEL), CLIP, neurons=16)
    (axes,) = raster.figure().axes
    for band, (dashes, spikes) in enumerate(
        zip(axes.collections, raster.spikes.values(), strict=True)
    ):
        frame, row = np.mean(dashes.get_segments(), axis=1).T
        drawn = np.column_stack([3 * frame, 16 * (row - band)]).astype(int)
        np.testing.assert_array_equal(drawn, np.argwhere(spikes))
    assert axes.get_yticklabels()[1].get_text() == ODD_NAMES[1]
    assert Image.open(io.BytesIO(raster._repr_png_())).format == "PNG"  # as a formula it would fail


@pytest.mark.parametrize("one", [CLIP[0], Frame("a", CLIP[0], NO_EVENTS), np.stack(CLIP[:1])])
def test_one_frame_and_all_of_one_layer(one):
    raster = spike_raster(MODEL, one, layers="middle", neurons=10**6)
    (spikes,) = raster.spikes.values()
    train = IntegerNetwork(MODEL).spike_trains(CLIP[0])["middle"]
    np.testing.assert_array_equal(spikes, train.reshape(3, -1))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"frames": []}, "frames is empty"),
        ({"frames": [noise(0), noise(0, 64)]}, "frames must be of one size"),
        ({"frames": noise(0) / 255}, "must be uint8"),
        ({"layers": ["scores"]}, "layers must be some of .*middle"),
        ({"layers": []}, "layers must be"),
        ({"neurons": 0}, "neurons must be"),
        ({"model": "small"}, "model must be a Model"),
    ],
)
def test_a_wrong_argument_is_named(wrong, message):
    with pytest.raises(InputError, match=message):
        spike_raster(**{"model": MODEL, "frames": CLIP, **wrong})
