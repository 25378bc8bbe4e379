"""The admin's pages in Chromium. `open_page` fails a test on any violation of the content security policy."""

import re

import pytest
from playwright.sync_api import expect

from tests.servers import Stack, wait_until


@pytest.fixture(scope="module")
def stack():
    with Stack("--demo") as running:
        wait_until(lambda: "Ctrl-C" in running.log)
        yield running


def get_links(page, selector):
    return page.locator(selector).evaluate_all("links => links.map(link => link.href)")


@pytest.mark.slow
def test_no_admin_page_violates_the_policy(stack, open_page):
    page = open_page(re.search(r"http\S+/setup/\S+", stack.log)[0])
    page.get_by_label("Username").fill("root")
    for field in page.locator("[type=password]").all():
        field.fill("long-enough-1")
    page.locator("[type=submit]").click()
    expect(page.locator("a.tool").first).to_have_css("text-decoration-line", "none")

    # Follows the links from the home page, and visits one page for each URL pattern.
    pending_urls, visited_patterns = [f"{stack.url}/admin/"], set()
    while pending_urls:
        url = pending_urls.pop()
        pattern = re.sub(r"(/admin/\w+/\w+/)[^/]+(/\w+/)", r"\1ID\2", url.partition("?")[0]) + (
            "?" * ("preset=" in url)
        )
        if (
            pattern in visited_patterns
            or not url.startswith(f"{stack.url}/admin/")
            or re.search("download|export|#", url)
        ):
            continue
        visited_patterns.add(pattern)
        policy = page.goto(url).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy, url
        assert not page.locator("div.breadcrumbs").count(), url
        pending_urls += get_links(page, "a[href]")
    assert len(visited_patterns) > 40

    page.goto(f"{stack.url}/admin/rankings/board/add/")
    expect(page.locator("a.card").first).to_have_css("text-decoration-line", "none")
    expect(page.locator("ol.breadcrumbs li")).to_have_text(["Home", "Boards", "Add board"])
    page.get_by_role("button", name="Log out").click()
    page.goto(f"{stack.url}/admin/login/")
    page.context.clear_cookies()
    page.locator("form").evaluate("form => form.submit()")
    expect(page.locator("body")).to_contain_text("CSRF verification failed")
