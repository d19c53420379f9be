"""Training: data sets, recipes, and the loop that turns them into a model."""
