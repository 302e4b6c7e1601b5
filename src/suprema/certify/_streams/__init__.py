"""Limits that hold at every moment of a stream. Each monitor lies with its statistics and its stored form."""
