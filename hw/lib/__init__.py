"""Parts that know nothing of spikes."""
