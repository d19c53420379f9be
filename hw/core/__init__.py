"""What ties the blocks together: the scheduler, the dispatcher and the counters."""
