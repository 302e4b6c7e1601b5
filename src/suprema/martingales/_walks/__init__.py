"""Sums of scaled steps: their simulation, and how often they cross a boundary."""
