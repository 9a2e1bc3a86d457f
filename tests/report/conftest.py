"""A real browser without a network. A test fails if its page logs anything or asks for a resource."""

import pytest

import perfloom as pf
from tests.support import need_module, need_program


@pytest.fixture(scope="package")
def browser():
    with need_module("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=need_program("chromium"), args=["--disable-gpu"])


@pytest.fixture
def open_file(browser):
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(180_000)  # a busy machine is no fault

    def opened(path):
        page = context.new_page()
        page.on("pageerror", faults.append)
        # Chromium warns about the tests' own reading of pixels.
        page.on(
            "console", lambda message: "willReadFrequently" in message.text or faults.append(message.text)
        )
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert faults == []


@pytest.fixture
def open_page(open_file, tmp_path):
    def opened(*runs):
        pf.report.write_page(pf.diagnose.run_all(runs), tmp_path / "report.html")
        return open_file(tmp_path / "report.html")

    return opened
