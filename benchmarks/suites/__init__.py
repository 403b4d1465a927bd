"""Each module here is a suite: a docstring, and `cases(options)`, which yields `Case` objects."""
