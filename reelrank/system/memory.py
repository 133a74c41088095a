"""Python's collector of cycles, in processes that make rows by the hundred thousand."""

import gc


def collect_garbage_rarely() -> None:
    """Rows form no cycles, and at the usual threshold the search for some takes a fifth of the time."""
    gc.set_threshold(200_000)
