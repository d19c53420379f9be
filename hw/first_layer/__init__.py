"""From pixel words to the first spikes."""
