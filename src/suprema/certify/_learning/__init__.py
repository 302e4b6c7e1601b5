"""Bounds from the training data alone: on the deviation of a class, and on the error rate of a vote."""
