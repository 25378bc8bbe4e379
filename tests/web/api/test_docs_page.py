from playwright.sync_api import expect


def test_docs_page_sends_a_request_under_a_strict_csp(stack, open_page):
    policy = stack.http.get("/api/docs").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "unsafe" not in policy
    page = open_page(f"{stack.url}/api/docs")
    page.get_by_text("The boards that the caller may read").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"boards"')


def test_docs_page_can_write_with_a_key_from_the_same_origin(stack, open_page):
    page = open_page(f"{stack.url}/api/docs")
    write = (
        "key => fetch('/api/v1/tokens?player=nobody', {method: 'DELETE', headers: {Authorization: `Bearer ${key}`}})"
    )
    assert page.evaluate(f"key => ({write})(key).then(reply => reply.status)", stack.key) == 204
