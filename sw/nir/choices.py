"""The values that the options of an import take. This module is light, for the command line."""

FRAMEWORKS = ("snntorch", "norse", "sinabs", "spikingjelly")
RESETS = ("zero", "subtract")
READOUTS = ("spikes", "voltage", "mean")
SPIKES = ("one", "several")
EVENT_INPUTS = ("counts", "binary")
MIN_AGREEMENT = 90.0  # per cent of pixels or recordings
