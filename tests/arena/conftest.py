import pytest


@pytest.fixture
def verify(page, live_server):
    """Presses a page's Verify button. Gives the conclusion, and the state of each step."""

    def press(path="/"):
        page.goto(live_server.url + path)
        page.get_by_role("button", name="Verify").press("Enter")
        conclusion = page.locator("dialog [role=status]:not(.info)").inner_text(timeout=60_000)
        return conclusion, [step.get_attribute("data-state") for step in page.locator("dialog li").all()]

    return press
