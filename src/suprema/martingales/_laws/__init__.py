"""The laws that a step is drawn from, and the tables through which the kernels draw it."""
