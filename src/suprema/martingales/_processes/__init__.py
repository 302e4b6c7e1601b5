"""Processes whose step is the user's own NumPy code.

`tracing` calls the step with a `state` of stand-ins (`values`, `arrays`), which write a `graph`. `functions` has the
NumPy that they understand, and `generator` the draws. `program` turns the graph into instructions, and hands them to
the kernel in pyx/process. `one_path` calls the same step on real numbers.
"""
