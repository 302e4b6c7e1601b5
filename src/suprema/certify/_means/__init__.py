"""The calls on means. Each has a file under its own name, and takes three steps:

1. `sample.read_sample` reads the table, and checks the options.
2. `bounds.bound_for` gives the limits and p-values of each column, at a level that it is given.
3. `Sample.union_level` or `bootstrap.bootstrap_level` chooses that level, so that all the columns hold at once.
"""
