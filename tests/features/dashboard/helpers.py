import os

from tests.support.waiting import wait_until

PHONE = {"width": 375, "height": 700}


def screenshot(page, name):
    if folder := os.environ.get("REELRANK_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def tile(page, label):
    return page.locator(".tiles .card").filter(has=page.get_by_text(label, exact=True)).locator("dd")


def button(page, name):
    return page.get_by_role("button", name=name)


def refresh(page, *, moving_away=True):
    """Lets ten seconds pass. The page sets its next timer only once it has drawn, so it may take more."""
    before = page.locator("#as-of").get_attribute("data-shown")
    if moving_away:
        page.mouse.move(0, 0)

    def is_fresh():
        page.clock.fast_forward(10_000)
        return page.locator("#as-of").get_attribute("data-shown") != before

    wait_until(is_fresh, "the page to refresh", pause=0.3)
