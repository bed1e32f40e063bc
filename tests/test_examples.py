"""The examples and the code in the docs run as written."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_EXTRAS = {"libraries.md"}

pytestmark = pytest.mark.usefixtures("fresh_registry")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize(
    ("script", "arguments", "printed"),
    [
        ("register_a_model.py", [], "True"),
        ("combine_an_ensemble.py", ["report.html"], "weight_forest"),
        ("who_is_trusted_where.py", ["report.html"], "kind is house house_model"),
        pytest.param("run_a_comparison.py", [], "auto", marks=pytest.mark.slow),
        ("combine_forecasts.py", [], "west"),
        pytest.param("stable_selection.py", [], "", marks=pytest.mark.slow),
    ],
)
def test_example(script, arguments, printed, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    output = capsys.readouterr().out
    assert output and printed in output
    assert all(Path(name).stat().st_size for name in arguments)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.extras] * (page.name in NEED_EXTRAS))
        for page in PAGES
        if code_of(page)
    ],
)
def test_the_code_on_a_page(page):
    Path("page.py").write_text(code_of(page))
    runpy.run_path("page.py", run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_their_headings(page):
    def anchors(other):
        headings = re.findall(r"^#+ (.*)", (page.parent / (other or page.name)).read_text(), re.M)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text())
    assert [link for link in links if link[1] not in anchors(link[0])] == []
