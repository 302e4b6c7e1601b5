"""Limits on the metrics of a binary classifier, and certified thresholds on its scores."""
