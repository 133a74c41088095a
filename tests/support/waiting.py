import time


def wait_until(condition, what, seconds=90, pause=0.05):
    """Poll until `condition()` is truthy, and return that value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s waiting for {what}"
        time.sleep(pause)
    return value
