"""Looks at an HTML page in Chromium."""

import html
import json
import re
import shutil
import subprocess

import pytest

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="this distribution has no Chromium")


def in_browser(page, script):
    """Loads the page, then runs `script`, which may use all(selector), and returns what that returns."""
    probe = f"""<script>
      const all = (selector) => [...document.querySelectorAll(selector)];
      document.body.textContent = JSON.stringify((() => {{ {script} }})());
    </script>"""
    probed = page.with_suffix(".probed.html")
    probed.write_text(page.read_text(encoding="utf-8") + probe, encoding="utf-8")
    # Chromium's own sandbox does not start as root. The resolver rule keeps it off the network.
    flags = ["--headless", "--no-sandbox", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", *flags, f"--user-data-dir={page.parent / 'browser'}", "--dump-dom", probed.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
