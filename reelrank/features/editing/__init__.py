"""Editors' changes to the catalogue, by API, command and page, with a history of who changed what."""

from reelrank.feature import Feature, Lazy

FEATURE = Feature(
    __name__, commands={"movies": Lazy(__name__, "commands:movies")}, routes=Lazy(__name__, "routes:install")
)
