"""The one codec for row keys: text parts joined by `:::`, readable in an HBase shell."""

from reelrank.domain.scale import MICRO

SEPARATOR = ":::"
HUNDREDTH = MICRO // 100


def row_key(*parts: str) -> bytes:
    """No part keeps a colon, so no genre or id can pose as two parts."""
    if "%" in (text := "".join(parts)) or ":" in text:
        parts = tuple(part.replace("%", "%25").replace(":", "%3A") for part in parts)
    return SEPARATOR.join(parts).encode()


def key_prefix(*parts: str) -> bytes:
    """What the keys that begin with these parts, and have more, begin with."""
    return row_key(*parts, "") if parts else b""


def leading_parts(key: bytes, count: int) -> bytes:
    """The `key_prefix` of a key's first parts."""
    separator = SEPARATOR.encode()
    return separator.join(key.split(separator)[:count]) + separator


def key_parts(key: bytes) -> list[str]:
    return [part.replace("%3A", ":").replace("%25", "%") for part in key.decode().split(SEPARATOR)]


def score_part(score_micro: int) -> str:
    """Rounded down to a hundredth, so that few votes move a key: on HBase, each move leaves a marker that slows scans.

    Fixed width, since keys sort as bytes: unpadded, 4.5 would outrank 4.55, and 9.5 would outrank 10.
    """
    return f"{score_micro // MICRO:03d}.{score_micro % MICRO // HUNDREDTH:02d}"


def score_of_part(part: str) -> int:
    return int(part.replace(".", "")) * HUNDREDTH


def number_part(number: int) -> str:
    return f"{number:019d}"
