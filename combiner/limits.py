"""The sizes past which input is refused."""

MAX_COLUMNS = 10_000
MAX_MEMBERS = 200
