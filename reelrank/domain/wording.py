"""Numbers in sentences."""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 event`, `2,000 events`. Give `plural` where more than an s changes, as in `vote is` and `votes are`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
