"""Window kernels: reduce a column over the whole group, all rows so far, or a trailing window.

In every kernel a null is a row that is left out, and a NaN spoils just the windows that hold it.
"""
