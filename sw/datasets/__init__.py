"""Labelled data sets. `layouts.open_dataset` is the way in."""
