"""Every setting of a network has an effect, or is refused."""

import ast
import inspect
import io

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.hybrid.settings import CHECKS, choose_recipe
from numpydoc.docscrape import NumpyDocString

FORMULA, LEARN = "price + quality", ["age", "style"]
BRIEF = {"check_every": 3, "patience": 1, "progress": False}
# For the settings of training, a value that is nowhere the default. A switch is tried both ways.
OTHER_VALUES = {
    **{"hidden": 5, "dropout": 0.5, "shift": 2, "batch": 17, "rate": 0.03, "weight_decay": 9.0},
    **{"epochs": 3, "beta_rate": 3.0, "folds": 3, "control_weight": 0.01, "check_every": 2},
    **{"patience": 3, "resolution": 64},
}
SWITCHES = ["whole_scene", "skip", "context", "smooth", "preload", "anneal"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """For each kind of input: a formula, its data, and the options that it needs."""
    houses = cl.simulate.houses(tmp_path_factory.mktemp("houses"), 80)
    small = cl.ChoiceData.from_long(
        houses.table.assign(photo=[houses.images.files[i].path for i in houses.images.shown.flat]),
        *("id", "listing", "chosen"),
        image="photo",
        image_size=16,
    )
    return {
        "table": (FORMULA, cl.simulate.confounded(150), {"learn": LEARN}),
        "scenes": (
            "CrossingSignal",
            cl.scenes.render(cl.simulate.moral_machine(150), width=40),
            {},
        ),
        "files": ("price", small, {"backbone": "compact"}),
    }


@pytest.mark.parametrize("method", ["orthogonal", "joint"])
@pytest.mark.parametrize("kind", ["table", "scenes", "files"])
def test_a_setting_changes_the_fit_or_is_refused(inputs, kind, method):
    formula, data, options = inputs[kind]
    options = options | (BRIEF if method == "orthogonal" else {"epochs": 2, "progress": False})

    def outcome(**setting):
        return cl.lmnl(formula, data, method=method, **options | setting).llf

    usual = outcome()
    recipe = choose_recipe(
        "quick", method, kind, {"backbone": "compact"} if kind == "files" else {}
    )
    defaults = vars(recipe.architecture) | vars(recipe.training)
    for name, value in (OTHER_VALUES | {x: not defaults[x] for x in SWITCHES}).items():
        try:
            changed = outcome(**{name: value})
        except cl.ChoiceError as error:
            assert f"`{name}`" in str(error) or "omit `learn`" in str(error)
        else:
            assert changed != usual, name


@pytest.mark.parametrize(
    ("kind", "method", "settings", "message"),
    [
        ("table", "orthogonal", {"shift": 2}, "Omit `shift`.*reads columns"),
        ("table", "joint", {"bfloat16": False}, "Omit `bfloat16`"),
        ("files", "joint", {"whole_scene": True}, "Omit `whole_scene`"),
        ("scenes", "orthogonal", {"frozen": True, "shift": 2}, "Omit `shift`.*frozen"),
        ("files", "vae", {"frozen": True, "bfloat16": False}, "Omit `bfloat16`.*frozen"),
        ("files", "orthogonal", {"frozen": True, "profile": "paper"}, "trains its backbone"),
        ("scenes", "joint", {"profile": "paper", "dropout": 0.1}, "Omit `dropout`.*`hidden`"),
        ("table", "joint", {"hidden": (), "skip": True, "smooth": True}, "Omit `skip`, `smooth`"),
        ("files", "orthogonal", {"hidden": (), "dropout": 0.1}, "Omit `dropout`"),
    ],
)
def test_a_setting_that_another_makes_idle_is_refused(kind, method, settings, message):
    with pytest.raises(cl.ChoiceError, match=message):
        choose_recipe(settings.pop("profile", "quick"), method, kind, settings)


@pytest.mark.parametrize("method", ["orthogonal", "joint", "latent"])
@pytest.mark.parametrize("kind", ["scenes", "files"])
@pytest.mark.parametrize("backbone", ["resnet18", "compact", "test_vit"])
def test_random_weights_are_not_frozen(kind, method, backbone):
    with pytest.raises(cl.ChoiceError, match="no pretrained weights to freeze"):
        choose_recipe("quick", method, kind, {"backbone": backbone, "frozen": True})


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("table", {"learn": "age", "context": True}, "Omit `context`"),
        ("scenes", {"whole_scene": True, "context": True}, "Omit `context`"),
        ("files", {"folds": 20}, "240 distinct pictures are too few for 20 folds"),
        ("table", {"folds": 8}, "8 folds need 160. Omit `folds`"),
        ("table", {"seed": "a"}, "`seed` must be a whole number"),
        ("files", {"seed": -1}, "`seed` must be a whole number"),
    ],
)
def test_a_setting_that_the_data_cannot_honour_is_refused(inputs, kind, options, message):
    formula, data, needed = inputs[kind]
    with pytest.raises(cl.ChoiceError, match=message):
        cl.lmnl(formula, data, **needed | options)


@pytest.mark.parametrize("name", CHECKS)
def test_a_value_of_the_wrong_type_is_named(name):
    wrong = [-1, np.nan, np.inf, [1.5], {"a": 1}]
    wrong += [] if name == "backbone" else ["64"]
    wrong += [] if name == "resolution" else [None]
    for value in wrong:
        with pytest.raises(cl.ChoiceError, match=f"`{name}`"):
            choose_recipe("quick", "joint", "scenes", {name: value})


def test_the_docstring_gives_every_setting_and_its_true_defaults():
    sections = NumpyDocString(inspect.getdoc(cl.lmnl))
    assert {entry.name for entry in sections["Other Parameters"]} == set(CHECKS)
    columns = {
        "learn": ("quick", "orthogonal", "table", {}),
        "scenes": ("quick", "orthogonal", "scenes", {}),
        "joint": ("quick", "joint", "scenes", {}),
        "large": ("quick", "joint", "scenes", {"backbone": "resnet18"}),
        "frozen": ("quick", "joint", "scenes", {"frozen": True}),
        "paper": ("paper", "joint", "scenes", {}),
    }
    first = next(i for i, line in enumerate(sections["Notes"]) if line.startswith("==="))
    lines = [line.replace(", ", ",") for line in sections["Notes"][first:] if "===" not in line]
    table = pd.read_csv(io.StringIO("\n".join(lines)), sep=r"\s+", index_col=0, dtype=str)
    for column, arguments in columns.items():
        recipe = choose_recipe(*arguments)
        defaults = vars(recipe.architecture) | vars(recipe.training)
        for name, text in table[column][table[column] != "-"].items():
            if name == "backbone":
                assert defaults[name].startswith(text)
            elif name == "hidden":
                assert (",".join(map(str, defaults[name])) or "none") == text
            else:
                assert defaults[name] == ast.literal_eval(text), (column, name)


def test_one_number_is_one_layer_and_numpys_numbers_serve(inputs, tmp_path):
    formula, data, options = inputs["table"]
    plain = cl.lmnl(formula, data, **options, method="joint", hidden=(64,), epochs=2)
    for hidden in (64, [64], np.array([64])):
        fit = cl.lmnl(formula, data, **options, method="joint", hidden=hidden, epochs=np.int64(2))
        assert fit.llf == plain.llf
    fit.save(tmp_path)
    np.testing.assert_allclose(cl.load(tmp_path).predict(data), plain.predict())


def test_the_detectors_options(inputs):
    _, scenes, _ = inputs["scenes"]
    assert [*cl.detector("Dog", scenes, steps=2, progress=False).predict(scenes)] == ["Dog"]
    for variables, steps, message in [("Dog", 0, "steps"), ("Dog", "9", "steps"), ([], 2, "empty")]:
        with pytest.raises(cl.ChoiceError, match=message):
            cl.detector(variables, scenes, steps=steps)


def test_75_households_get_three_folds_and_the_right_estimate():
    data = cl.simulate.confounded(1800, cases_a_person=24)
    fit, plain = cl.lmnl(FORMULA, data, learn=LEARN, progress=False), cl.mnl(FORMULA, data)
    assert fit.llf == cl.lmnl(FORMULA, data, learn=LEARN, folds=3, progress=False).llf
    assert (abs(fit.params - data.truth) < 3 * fit.bse).all()
    assert abs(fit.params["price"] + 1) < abs(plain.params["price"] + 1) / 2


def test_too_few_persons_for_two_folds_are_refused():
    with pytest.raises(cl.ChoiceError, match=r"2 folds need 40\. Use `cl\.mnl`"):
        cl.lmnl(FORMULA, cl.simulate.confounded(390, cases_a_person=10), learn=LEARN)
