"""All that a home holds on one user: giving it to them, and erasing it."""

from reelrank.feature import Feature, Lazy

FEATURE = Feature(__name__, commands={"user": Lazy(__name__, "commands:user")})
