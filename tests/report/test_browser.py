import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --enable-logging=stderr --dump-dom"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")


def visit(page, profile):
    """The page as Chromium built it, and its console messages."""
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={profile}", page.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]


def test_the_page_opens_alone_with_a_silent_console(hostile_report, tmp_path):
    page = tmp_path / "report.html"
    shutil.copy(hostile_report / "report.html", page)
    dom, console = visit(page, tmp_path / "profile")
    assert console == []
    assert "<h1>&lt;script&gt;alert(1)&lt;/script&gt;</h1>" in dom and "<script" not in dom
    assert {source[:5] for source in re.findall(r' src="([^"]*)"', dom)} == {"data:"}


def test_any_request_would_be_blocked_and_show_on_the_console(hostile_report, tmp_path):
    """The page's policy turns every fetch into a console error, so silence means none was made."""
    text = (hostile_report / "report.html").read_text("utf-8")
    shutil.copy(hostile_report / "convergence.png", tmp_path)
    page = tmp_path / "report.html"
    page.write_text(text.replace("<main>", '<main><img src="convergence.png">'), "utf-8")
    _, console = visit(page, tmp_path / "profile")
    assert any("Content Security Policy" in line for line in console)
