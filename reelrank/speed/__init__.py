"""The streaming job and the replay producer."""
