"""Runs the README's snippets in order, as a newcomer would, and follows the manual's links."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_every_snippet_gives_its_result():
    interpreters = {"sh": ["bash", "-e"], "python": [sys.executable]}
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "build/release/python")}
    snippets = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    snippets.remove(("sh", "scripts/test\n"))  # That one is what runs this test.

    demo, command, python = (
        subprocess.check_output([*interpreters[language], "-c", code], cwd=ROOT, env=environment, text=True)
        for language, code in snippets
    )
    assert re.search(r"shows:\n +9\d\.\d%  espresso\n", demo)
    assert "f32[1, 1000]" in command
    assert python == "967\n"


def test_every_link_of_the_manual_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
