"""Masks against labels, and the work that they took."""
