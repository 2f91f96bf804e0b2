import os
import shutil

import numpy as np
import pytest
from support import skip_without


def _table(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(50, 10, n), rng.normal(size=n)
    g = rng.choice(["north", "south", "east"], n)
    return {
        "x": x,
        "z": z,
        "g": g,
        "k": rng.integers(1, 5, n),
        "w": rng.uniform(0.5, 2, n),
        "day": np.datetime64("2023-01-01") + rng.integers(0, 700, n),
        "y": 30 + 0.5 * x + 2 * z + 5 * (g == "north") + 3 * rng.normal(size=n),
    }


@pytest.fixture(scope="session")
def table_of():
    """Makes a table with numbers, a category, weights and dates, of any length."""
    return _table


@pytest.fixture
def table():
    return _table(120)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        skip_without("chromium")
    from playwright.sync_api import sync_playwright

    # Chromium refuses to start its sandbox as root.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        arguments = ["--no-sandbox"] if is_root else []
        yield (opened := playwright.chromium.launch(executable_path=program, args=arguments))
        opened.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report offline. Any script error, dialog or request fails the test."""
    pages, problems = [], []

    def open_report(result, viewing=None, **options):
        path = result.report(tmp_path / f"{len(pages)}.html", **options)
        pages.append(page := browser.new_page(offline=True, **(viewing or {})))
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url == path.as_uri() or problems.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert not problems
