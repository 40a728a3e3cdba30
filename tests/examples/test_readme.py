"""Runs the README's snippets, and holds the manual to the files that it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
INTERPRETERS = {"sh": ["bash", "-e"], "python": [sys.executable]}
DEMO, *SNIPPETS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


def check_snippet(language, code, **variables):
    """Each says what it prints, in a comment."""
    command = [*INTERPRETERS[language], "-c", code]
    printed = subprocess.check_output(command, cwd=ROOT, env=os.environ | variables, text=True, timeout=1800)
    (expected,) = re.findall(r"# prints (.+)", code)
    assert expected in printed
    return printed


@pytest.fixture(scope="module")
def demo():
    return check_snippet(*DEMO)


def test_the_demo_is_sure(demo):
    assert re.search(r"shows:\n +9\d\.\d%  espresso\n", demo)


def needs_the_full_tier(code):
    return "torch" in code or "onnxruntime_genai" in code


@pytest.mark.usefixtures("demo")
@pytest.mark.parametrize(
    ("language", "code"),
    [
        pytest.param(*snippet, id=str(number), marks=[pytest.mark.slow] * needs_the_full_tier(snippet[1]))
        for number, snippet in enumerate(SNIPPETS, 1)
    ],
)
def test_a_snippet_gives_its_result(language, code):
    path = f"{ROOT / 'build/release/bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    packages = ["build/release/python"] + ["build/packages/genai"] * ("onnxruntime_genai" in code)
    check_snippet(language, code, PATH=path, PYTHONPATH=":".join(str(ROOT / each) for each in packages))


def test_every_link_of_the_manual_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_picture_shows_the_present_table():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/speed_picture.py"], text=True)
    assert drawn == (ROOT / "docs/speed.svg").read_text(), "run scripts/speed_picture.py > docs/speed.svg"


def test_the_manual_shows_the_whole_c_program():
    assert (ROOT / "examples/classify.c").read_text() in (ROOT / "docs/c-api.md").read_text()


def test_the_reference_has_every_function_and_class(tmp_path):
    subprocess.run([ROOT / "scripts/reference", tmp_path], check=True, timeout=600)
    headers = "".join(path.read_text() for path in ROOT.glob("api/clarion/*"))
    functions = re.findall(r"^CLARION_C_API .*?(clarion_\w+)\(", headers, re.MULTILINE)
    classes = re.findall(r"^(?:class|struct) (?:CLARION_API )?(\w+) [:{]", headers, re.MULTILINE)
    pages = "".join(path.read_text() for path in tmp_path.glob("*.html") if "_source" not in path.name)
    assert "clarion_network_run" in functions
    assert "Program" in classes
    assert [name for name in functions + classes if f">{name}</a>" not in pages] == []
    assert "Executes and waits." in pages
