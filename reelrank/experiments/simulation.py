"""Telling simulated visitors from real ones."""

from reelrank.system.home import Home

SIMULATED_PREFIX = "simulated-"  # of their user ids

SIMULATION_MARK = "simulated-visitors.txt"


def mark_simulated(home: Home) -> None:
    """For good: their lists and watches stay in the home after they have gone."""
    note = f"Users whose ids begin with {SIMULATED_PREFIX} were made up by `reelrank demo`.\n"
    (home.root / SIMULATION_MARK).write_text(note)


def has_simulated_visitors(home: Home) -> bool:
    return (home.root / SIMULATION_MARK).exists()
