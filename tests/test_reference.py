"""Everything public is in the reference, is described in full, and has an example that runs."""

import ast
import doctest
import inspect
import io
import pkgutil
import shutil
import sys
import textwrap
from functools import cached_property
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import NoReturn
from warnings import catch_warnings

import choicelens as cl
import matplotlib.pyplot as plt
import pytest
from choicelens.data.grid import ChoiceGrid
from conftest import needs
from numpydoc.docscrape import NumpyDocString
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

BOOK = Path(__file__).parents[1] / "docs/book"
PROPERTIES = (property, cached_property)
DOCTEST_OPTIONS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
# An example that says `# downloads` runs only where all of these are at hand.
REAL_DATA = [
    "adult-test.csv",
    "adult-train.csv",
    "moral_machine_us_sample.csv.gz",
    "MTCwork.csv.gz",
    "nhts2017_hhpub.csv.gz",
    "photos/houses",
    "photos/snacks",
    "photos/streets",
    "swissmetro.dat",
    "swissmetro_test.dat",
    "swissmetro_train.dat",
]


def walk(name, owner):
    """A module or class, and everything public below it, by the names that a user writes."""
    found = {name: owner}
    if inspect.ismodule(owner):
        for key in owner.__all__:
            found |= walk(f"{name}.{key}", getattr(owner, key))
    elif inspect.isclass(owner):
        found |= {f"{name}.{key}": member for key, member in own_members(owner).items()}
    return found


def own_members(cls):
    """The public methods and properties of a class, but for those of a public base class.

    The methods of `ChoiceGrid`, on which `ChoiceData` builds, are for the library's own use.
    """
    exported = [getattr(cl, name) for name in cl.__all__]
    members = {}
    for base in cls.__mro__:
        is_internal = base is ChoiceGrid or not base.__module__.startswith("choicelens.")
        if is_internal or (base in exported and base is not cls):
            break
        for key, defined in vars(base).items():
            is_member = inspect.isroutine(defined) or isinstance(defined, PROPERTIES)
            if is_member and not key.startswith("_"):
                members[key] = getattr(cls, key)
    inherited = {key for base in cls.__bases__ if base in exported for key in dir(base)}
    return {key: each for key, each in members.items() if each.__doc__ or key not in inherited}


def overrides(name):
    """Whether this is a method that a public base class describes, with the same parameters."""
    owner, _, key = name.rpartition(".")
    for base in getattr(PUBLIC[owner], "__mro__", [])[1:]:
        if base in CLASSES.values() and hasattr(base, key):
            return parameters(getattr(base, key)) == parameters(PUBLIC[name])
    return False


def parameters(member):
    return [name for name in inspect.signature(member).parameters if name != "self"]


def returns_something(function):
    annotation = inspect.signature(function).return_annotation
    return annotation not in (None, NoReturn)


def raises(function):
    """Whether a function has a `raise` of its own."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    return any(isinstance(node, ast.Raise) for node in ast.walk(tree))


def parsed(member):
    return NumpyDocString(inspect.cleandoc(member.__doc__ or ""))


def parameter_faults(member):
    """How the Parameters of a docstring fall short of the signature."""
    faults, described = [], []
    for entry in parsed(member)["Parameters"]:
        described += [name.strip(" *\\") for name in entry.name.split(",")]
        has_type = entry.type or entry.name.startswith("*")
        if not (has_type and entry.desc):
            faults.append(f"`{entry.name}` needs a type and a description")
    if sorted(described) != sorted(parameters(member)):
        faults.append(f"Parameters has {described}, and the signature {parameters(member)}")
    return faults


def examples():
    """Every docstring of the library that has an example."""
    modules = [module.name for module in pkgutil.walk_packages(cl.__path__, "choicelens.")]
    for name in ["choicelens", *modules]:
        for test in doctest.DocTestFinder().find(import_module(name), globs={}):
            if test.examples:
                downloads = "# downloads" in test.docstring
                marks = [needs(file) for file in REAL_DATA] if downloads else []
                yield pytest.param(test, id=test.name.removeprefix("choicelens."), marks=marks)


PUBLIC = walk("cl", cl)
CLASSES = {name: member for name, member in PUBLIC.items() if inspect.isclass(member)}
FUNCTIONS = [
    name
    for name, member in PUBLIC.items()
    if inspect.isfunction(inspect.unwrap(member)) or inspect.ismethod(member)
]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The text under each name that the book's reference lists, as Sphinx reads that page."""
    source, warnings = tmp_path_factory.mktemp("book"), io.StringIO()
    shutil.copy(BOOK / "api.rst", source / "index.rst")
    without_notebooks = {"extensions": ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]}
    with docutils_namespace(), catch_warnings(action="ignore", category=PendingDeprecationWarning):
        out = source / "out"
        book = Sphinx(source, BOOK, out, out, "dummy", without_notebooks, None, warnings)
        book.build()
        page = book.env.get_doctree("index")
    for name in PUBLIC:  # the book's settings made `cl` a module
        sys.modules.pop(name, None)
    assert not warnings.getvalue()
    listed = {}
    for signature in page.findall(addnodes.desc_signature):
        listed[f"{signature['module']}.{signature['fullname']}"] = signature.parent[-1].astext()
    return listed


def test_everything_public_is_in_the_reference_with_a_summary(reference):
    wanted = [name for name, member in PUBLIC.items() if not inspect.ismodule(member)]
    assert {"cl.mnl", "cl.Fit.predict", "cl.Fit.bse", "cl.plots.BLUE"} < set(wanted)
    assert [name for name in wanted if not reference.get(name)] == []


def test_every_name_in_the_reference_is_reached_as_it_says(reference):
    for name in reference:
        owner, _, key = name.rpartition(".")
        found = cl if owner == "cl" else attrgetter(owner.removeprefix("cl."))(cl)
        assert hasattr(found, key) or key in inspect.get_annotations(found), name


def test_a_propertys_summary_is_not_taken_for_its_type(reference):
    for name, member in PUBLIC.items():
        if isinstance(member, PROPERTIES):
            assert reference[name][:3] == member.__doc__.replace("`", "")[:3], name


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_described_in_full(name):
    function, sections = PUBLIC[name], parsed(PUBLIC[name])
    assert any(sections["Summary"]), "there is no summary"
    if overrides(name):
        return
    faults = parameter_faults(function)
    if returns_something(function) and not (sections["Returns"] or sections["Yields"]):
        faults.append("there is no Returns")
    if raises(function) and not sections["Raises"]:
        faults.append("there is no Raises")
    if ">>>" not in "".join(sections["Examples"]):
        faults.append("there is no example")
    assert not faults, "; ".join(faults)


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_is_described_in_full(name):
    """One that users call has Parameters, and one that they are given has Attributes."""
    cls, sections = CLASSES[name], parsed(CLASSES[name])
    faults = parameter_faults(cls) if sections["Parameters"] else []
    if not (sections["Parameters"] or sections["Attributes"] or issubclass(cls, Exception)):
        faults.append("there are neither Parameters nor Attributes")
    if ">>>" not in "".join(sections["Examples"]):
        faults.append("there is no example")
    assert not faults, "; ".join(faults)


@pytest.mark.parametrize("example", list(examples()))
def test_an_example_runs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=DOCTEST_OPTIONS)
    result = runner.run(example, out=report.append)
    plt.close("all")
    assert not result.failed, "".join(report)
