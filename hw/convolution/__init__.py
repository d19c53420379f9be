"""The engines, their neurons, and the memory of spikes that they read and write."""
