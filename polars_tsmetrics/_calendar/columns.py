"""The columns that a calendar reads."""

# Series are numbered from 0: numbers are much faster to group and look up than text.
ID, TIME = "__tsm_id", "__tsm_time"
# Of a run of rows: its first and last time, and its number of rows.
FIRST, LAST, SIZE = "__tsm_first", "__tsm_last", "__tsm_size"
