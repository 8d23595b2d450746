"""The beat that starts a job on any cellular array."""

# Lowest bits first. A job is `frames` frames, each of `planes` by `rows` by `columns` cells.
JOB_FIELDS = {"columns": 16, "rows": 24, "planes": 24, "frames": 16}
MAX_COLUMNS = 1 << 15
MAX_EXTENT = (1 << 24) - 1
