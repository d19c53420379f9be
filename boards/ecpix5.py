"""LambdaConcept's ECPIX-5 with an 85F, over gigabit Ethernet."""

CLOCK_HZ = 125_000_000
