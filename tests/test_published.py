"""Published figures, from the real data. Where the publisher's optimiser stopped short of the
exact maximum, one unit in the last digit is allowed."""

import choicelens as cl
import pytest
from conftest import assert_digits, assert_table, needs

TRAITS = "home + size + income + urban + density"


@needs("moral_machine_us_sample.csv.gz")
def test_moral_machine():
    data, variables = cl.datasets.moral_machine(), cl.datasets.VARIABLES
    assert (len(data), data.table["UserID"].nunique()) == (20_355, 10_188)
    assert data.dropped["a repeat of another row"] == 2 * 3043
    full = cl.mnl(" + ".join(variables), data)
    published = {
        "asc:aside": "0.4416 0.0179 0.0191",
        "CrossingSignal": "0.5265 0.0131 0.0150",
        "Man": "0.7872 0.0325 0.0347",
        "Girl": "1.2165 0.0410 0.0454",
    }
    classical = cl.mnl(" + ".join(variables), data, cov="classical")
    assert_table(published, full.params, classical.bse, full.bse)
    assert_digits(full.llf, "-9847.366")
    assert_digits(full.score()["accuracy"], "0.779")
    partial = cl.mnl(" + ".join(variables) + " - Man", data)
    assert_digits(partial.llf, "-10170.747")
    assert_digits(cl.ratio_error(partial, full), "4.205")
    assert_digits(partial.ratio("OldMan", "Girl")["estimate"], "-0.048")
    every_kind = cl.datasets.moral_machine(pedestrians_only=False)
    assert len(every_kind) == 45_361
    assert_digits(
        cl.mnl(" + ".join([*variables, "Barrier"]), every_kind).score()["accuracy"], "0.734"
    )


@needs("MTCwork.csv.gz")
def test_mtc():
    classical, robust = (
        cl.mnl("totcost + tottime | hhinc", cl.datasets.mtc(), base="drive", cov=cov)
        for cov in ("classical", "robust")
    )
    published = {
        "tottime": "-0.05134 0.003099 0.003455",
        "totcost": "-0.004920 0.0002389 0.0002833",
        "asc:transit": "-0.6709 0.1326 0.1287",
        "hhinc:transit": "-0.005286 0.001829 0.001769",
    }
    assert_table(published, classical.params, classical.bse, robust.bse, units=1)
    assert classical.nobs == 5029
    assert_digits(classical.llf, "-3626.186")


@needs("swissmetro.dat")
def test_swissmetro():
    data = cl.datasets.swissmetro().query("PURPOSE in (1, 3)")
    options = {"base": "swissmetro", "cov": "robust"}
    plain = cl.mnl("time + cost", data, **options)
    published = {
        "asc:train": "-0.7012 0.0826",
        "asc:car": "-0.1546 0.0582",
        "time": "-1.2779 0.104",
        "cost": "-1.0838 0.0682",
    }
    assert plain.nobs == 6768
    assert_table(published, plain.params, plain.bse, units=1)
    assert_digits(plain.llf, "-5331.252")

    nested = cl.nested("time + cost", data, {"existing": ["train", "car"]}, **options)
    published = {
        "asc:train": "-0.512 0.0791",
        "asc:car": "-0.167 0.0545",
        "time": "-0.899 0.107",
        "cost": "-0.857 0.060",
    }
    assert_table(published, nested.params, nested.bse, units=1)
    assert_digits(nested.llf, "-5236.900")
    lam = nested.params["lambda:existing"]
    assert_digits(1 / lam, "2.05", units=1)
    assert_digits(nested.bse["lambda:existing"] / lam**2, "0.164", units=1)


@needs("swissmetro_train.dat")
@needs("swissmetro_test.dat")
def test_swissmetro_on_the_authors_split():
    train, test = (cl.datasets.swissmetro(part).query("CAR_AV == 1") for part in ("train", "test"))
    assert (len(train), len(test)) == (7234, 1802)
    assert test.table["ID"].isin(train.table["ID"]).all()
    formula = "time + cost + headway"
    assert_digits(cl.mnl(formula, train).score(test)["llf"], "-1468.7")
    recipe = {"hidden": (100,), "smooth": False, "skip": False, "dropout": 0.2, "weight_decay": 0.0}
    recipe |= {"rate": 1e-3, "anneal": False, "epochs": 10_000, "batch": len(train)}
    fit = cl.lmnl(formula, train, learn=cl.datasets.SWISSMETRO_TRAITS, method="joint", **recipe)
    assert fit.score(test)["llf"] == pytest.approx(-1119.9, abs=25)


@needs("nhts2017_hhpub.csv.gz")
@pytest.mark.parametrize(
    ("formula", "llf", "shares", "denser"),
    [
        (f"0 | 0 + {TRAITS}", "-4499.748", {"bus": "2.7", "car": "88.5", "rail": "8.8"}, "10.1"),
        (f"0 | {TRAITS}", "-4188.358", {"bus": "2.0", "car": "91.2", "rail": "6.8"}, "7.5"),
    ],
)
def test_nhts(formula, llf, shares, denser):
    everyone = cl.datasets.nhts()
    with_rail = everyone.query("rail_area == 1")
    assert (len(everyone), len(with_rail)) == (34_043, 11_624)
    fit = cl.mnl(formula, with_rail, base="bus")
    assert_digits(fit.llf, llf)
    assert_table(shares, 100 * fit.shares(everyone))
    mean = with_rail.table["density"].mean()
    scenario = everyone.assign(density=lambda t: t["density"].where(t["rail_area"] == 1, mean))
    assert_digits(100 * fit.shares(scenario)["rail"], denser)
