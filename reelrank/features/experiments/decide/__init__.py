"""What follows from the measurements: a canary's next step, a conclusion, a report."""
