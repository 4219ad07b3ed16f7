"""Open a report in Chromium, as a reader would."""

import os
import re
import shutil
import subprocess

import pytest


def open_in_chromium(page, folder):
    """The page's DOM once loaded. Fails on a console message or a link to anything outside the file."""
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs Chromium")
    options = ["--headless", "--disable-gpu", "--enable-logging=stderr", "--dump-dom"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--no-sandbox")  # Chromium does not start as root without it
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [chromium, *options, *offline, f"--user-data-dir={folder / 'chromium'}", page.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    # A request that the page's content security policy blocks is reported on the console too.
    assert "CONSOLE" not in done.stderr
    links = re.findall(r'<[^<>]*\s(?:src|href)="([^"]{0,20})', done.stdout)
    assert [link for link in links if not link.startswith(("data:", "#"))] == []
    assert "</footer>" in done.stdout
    return done.stdout
