"""The most that a log may hold, and how much of it is in memory at once."""

from madp_audit.sources.flatten import MAX_DEPTH

MAX_FILE_BYTES = 64 * 2**30
MAX_RECORD_CHARACTERS = 4 * 2**20
MAX_COLUMNS = 100_000
MAX_ARRAYS = 100
MAX_ROWS_PER_RUN = 100_000
MAX_RUNS = 10**10

BLOCK_CELLS = 100_000
BLOCK_CHARACTERS = 4 * 2**20

RECORD_LIMIT = f"the limit of {MAX_RECORD_CHARACTERS >> 20} MiB for one record"
DEPTH_LIMIT = f"the limit of {MAX_DEPTH} levels of nesting"
FILE_LIMIT = f"the limit of {MAX_FILE_BYTES >> 30} GiB for a log"
