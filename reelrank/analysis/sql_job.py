"""The program behind `Site.sql`: it reads a statement from standard input, and writes the answer to an Arrow file."""

import sys

import pyarrow as pa

from reelrank.app import load_settings, open_runtime
from reelrank.batch.query import query_as_arrow
from reelrank.domain.errors import ReelrankError

if __name__ == "__main__":
    try:
        with open_runtime(load_settings()) as runtime:
            answer = query_as_arrow(runtime, sys.stdin.buffer.read().decode())
    except ReelrankError as error:
        sys.exit(str(error))
    with pa.ipc.new_file(sys.argv[1], answer.schema) as writer:
        writer.write_table(answer)
