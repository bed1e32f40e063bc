"""The API reference is up to date, and the examples in the docstrings run."""

import doctest
import runpy
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
    for package in (ROOT / "combiner", ROOT / "plugins" / "combiner_plugins")
    for path in sorted(package.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def test_the_page_is_what_the_script_writes():
    script = runpy.run_path(str(ROOT / "docs" / "build_api.py"))
    written = script["PAGE"].read_text(encoding="utf-8")
    assert written == script["page"](), "Run `python docs/build_api.py`."


@pytest.mark.usefixtures("fresh_registry")
@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_the_examples_in_a_module(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Without the module's own names, an example must import all that a reader would have to.
    results = doctest.testmod(import_module(name), globs={}, verbose=False)
    assert results.attempted and not results.failed
