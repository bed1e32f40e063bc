import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from sklearn.linear_model import Ridge

import combiner
from combiner import Combiner, Member, Plugin, hookimpl, make_model, registry
from combiner.abilities import Abilities

pytestmark = pytest.mark.usefixtures("fresh_registry")

EXAMPLE = Path(__file__).parents[1] / "examples" / "plugin"


class Offers:
    def __init__(self, name):
        self.name = name

    @hookimpl
    def combiner_models(self):
        yield Plugin(name=self.name, summary="A ridge", factory=Ridge)


def test_a_registered_model_is_built_by_name_with_parameters():
    plugin = Offers("mine")
    combiner.register(plugin)
    combiner.register(plugin)
    assert make_model("mine", alpha=3).alpha == 3


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ValueError, match=r"No model plugin is named 'rigde'.*ridge"):
        make_model("rigde")


def test_a_name_claimed_twice_is_an_error_only_when_asked_for():
    combiner.register(Offers("ridge"))
    assert make_model("knn").n_neighbors == 7
    with pytest.raises(ValueError, match="claimed by combiner and Offers"):
        make_model("ridge")


class Raises(Offers):
    @hookimpl
    def combiner_rules(self):
        raise RuntimeError("no licence")


class Misspelt(Offers):
    @hookimpl
    def combiner_rule(self):
        return []


class YieldsClasses(Offers):
    @hookimpl
    def combiner_rules(self):
        yield Ridge


@pytest.mark.parametrize(
    ("broken", "cause"),
    [(Raises, "no licence"), (Misspelt, "combiner_rule"), (YieldsClasses, "Plugin records")],
)
def test_a_broken_plugin_warns_once_and_harms_no_other(broken, cause):
    with pytest.warns(UserWarning, match=cause) as caught:
        combiner.register(broken("mine"))
        combiner.register(Offers("sound"))
    assert len(caught) == 1
    assert cause in registry.plugins().failures[broken.__name__]
    assert {"ridge", "sound"} <= set(registry.plugins().names("model")) - {"mine"}
    assert "mine" not in registry.plugins().names("model")


def test_a_broken_entry_point_harms_no_other(tmp_path, monkeypatch):
    metadata = tmp_path / "lost-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: lost\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[combiner]\nlost = no_such_module\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="lost did not load.*no_such_module"):
        assert make_model("ridge").alpha == 1


def test_a_strangers_adapter_is_asked_before_the_built_in_ones(curve):
    class Doubled(Member):
        def predict(self, X):
            return 2 * self.model(X)

    class Adapter:
        accepts, wrap = staticmethod(callable), Doubled

        @hookimpl
        def combiner_model_adapters(self):
            yield Plugin("doubled", "Doubles a function", Adapter)

    combiner.register(Adapter())
    X, y, fresh = curve
    model = Combiner([lambda X: X[:, 0]], rule="mean").fit(X, y)
    assert model.predict(fresh) == pytest.approx(2 * fresh[:, 0])


def test_a_plugin_file_works_in_other_processes(curve):
    registry.register_file(EXAMPLE / "combiner_example_plugin.py")
    X, y, fresh = curve
    model = Combiner(["quadratic", "knn"], reliability=["spread"], random_state=0)
    expected = model.fit(X, y).predict(fresh)
    assert model.set_params(n_jobs=2).fit(X, y).predict(fresh) == pytest.approx(expected)


def test_listing_the_plugins_imports_no_heavy_library():
    script = (
        "import sys; from combiner.registry import plugins; assert plugins().names('rule');"
        "print(sorted({'sklearn', 'numba', 'lightgbm', 'xgboost', 'catboost'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_every_optional_ability_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text()
    for kind in Abilities.__subclasses__():
        for ability in fields(kind):
            assert f"`{ability.name}" in page and ability.name in kind.__doc__
