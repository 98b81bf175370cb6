"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNNABLE = re.compile(r"^```(sh|python)\n(# runnable\n.*?)^```$", re.MULTILINE | re.DOTALL)
EXAMPLES = [
    pytest.param(*block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(RUNNABLE.findall(page.read_text()), start=1)
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example_runs(language, code, tmp_path):
    script = tmp_path / "example"
    script.write_text(code)
    interpreter = ["bash", "-e"] if language == "sh" else [sys.executable]
    done = subprocess.run([*interpreter, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_demo_names_the_rank_and_the_line():
    done = subprocess.run([ROOT / "examples/demo.sh"], capture_output=True, text=True)
    report = done.stderr[done.stderr.rindex("firstfault: numerics.nonfinite") :]
    assert done.returncode == 0
    assert re.match(r".* on rank 1 .*at step 7\n", report)
    assert "train.py:" in report
