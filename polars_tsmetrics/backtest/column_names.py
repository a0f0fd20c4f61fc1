"""The names of the columns that this package adds to a caller's frames."""

# Series are numbered from 0: numbers are much faster to group and look up than text.
ID, TIME = "__tsm_id", "__tsm_time"
# Of a run of rows: its first and last time, and its number of rows.
FIRST, LAST, SIZE = "__tsm_first", "__tsm_last", "__tsm_size"

# What callers can name in `by=` or a filter, whether or not their frame has it.
HORIZON, CUTOFF_NAME = "horizon", "cutoff"
SEASON_NAME = "season_length"
# Sums over periods have this column if a cutoff falls within one, which was then not yet known.
KNOWN_NAME = "known_until"
# The history of sums over blocks has this column if its blocks overlap, and tells their sets apart.
PHASE_NAME = "block_phase"
PRIVATE = "__tsm"
# Stands before a name such as "*", which Polars would read as a pattern.
PATTERN_PREFIX = "__tsm_named "

Y = "__tsm_y"
# Per fold: its number, the step of horizon 0, the last known step, and the time of its cutoff.
FOLD, ORIGIN, KNOWN, CUTOFF = "__tsm_fold", "__tsm_origin", "__tsm_known", "__tsm_cutoff"
# Per fold, from the history. `TRIMMED` tells whether leading zeros were left out of the scales.
SCALE, SQUARED_SCALE, LAST_KNOWN = "__tsm_scale", "__tsm_squared_scale", "__tsm_last_known"
TRIMMED = "__tsm_trimmed"
# Per fold of a sum: which set of members it has. And of a sum that was dropped: the reason.
EPOCH, WHY = "__tsm_epoch", "__tsm_why"
# Per fold: the time of the first step that it did not know.
NEXT = "__tsm_next"
# Per series of the history: the steps of its first and last row.
FIRST_STEP, LAST_STEP = "__tsm_first_step", "__tsm_last_step"

# Tells folds apart where the frame has only a horizon.
RUN = "__tsm_run"
# The horizon as the calendar counts it, whatever the frame's own column says.
AHEAD = "__tsm_ahead"
# Marks a row that lies before its series' first sale.
NOT_BEGUN = "__tsm_not_begun"
# Where steps count rows, of a sum over a period: the time of the last row that went into it.
COMPLETE = "__tsm_complete"
REFERENCE = "__tsm_reference"
