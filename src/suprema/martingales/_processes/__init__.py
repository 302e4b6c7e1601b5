"""Processes whose step is the user's own NumPy code.

`tracing` calls the step on stand-in `values`, which write a graph. `program` turns that into instructions, and hands
them to the kernel in pyx/process.
"""
