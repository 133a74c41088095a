"""The topics that `up` follows."""

import re
import shlex
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field
from pydantic_settings import NoDecode


def _checked(arguments: str) -> str:
    if not re.fullmatch(r"kafka://[^@/]+/[^@/]+/?", "".join(shlex.split(arguments)[:1])):
        raise ValueError("each must begin kafka://HOST:PORT/TOPIC, and a login belongs in the SASL settings")
    return arguments.strip()


def _split(value: object) -> object:
    """A comma alone may lie between two brokers."""
    return re.split(r"[,\s]+(?=kafka://)", value.strip()) if isinstance(value, str) else value


class FollowSettings(BaseModel):
    follow: Annotated[list[Annotated[str, AfterValidator(_checked)]], NoDecode, BeforeValidator(_split)] = Field(
        [], description="Topics that `up` relays, each as the arguments of `reelrank follow`."
    )

    def followed_urls(self) -> list[str]:
        return [shlex.split(arguments)[0].rstrip("/") for arguments in self.follow]
