"""The features that the program is built from. Listing them imports none of their code, and no library."""

from importlib import import_module

from reelrank.feature import Feature

# Folders of reelrank/features. Each comes after those that it imports, and panels appear in this order.
FEATURE_NAMES = (
    "charts",
    "recommend",
    "experiments",
    "abuse",
    "export",
    "reviews",
    "members",
    "editing",
    "seo",
    "follow",
    "dashboard",
)
FEATURES: list[Feature] = [import_module(f"reelrank.features.{name}").FEATURE for name in FEATURE_NAMES]
