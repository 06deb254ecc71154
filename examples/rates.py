"""Damage to ships for each month of service: a rate model, from Poisson to negative binomial."""

from pathlib import Path

from rglm import (
    AIC,
    coeftest,
    glm,
    glm_nb,
    goodness_of_fit,
    interpret,
    poisson,
    predict,
    quasipoisson,
    read_table,
    summary,
    update,
    vcovHC,
)

ships = read_table(Path(__file__).parents[1] / "data" / "ships.csv").query("service > 0")

# The offset has a coefficient of 1, which turns a model of counts into one of rates.
by_type = glm("incidents ~ type + offset(log(service))", poisson, ships)
print(interpret(by_type))
print("\nIncidents in 1,000 months:", predict(by_type, {"type": list("ABCDE"), "service": 1000}, "response"), sep="\n")

# The counts vary far more than a Poisson's would, so those intervals are too narrow. There are three remedies.
print("", goodness_of_fit(by_type), sep="\n")
print(coeftest(by_type, vcov=vcovHC(by_type)))
print("\nQuasi-Poisson dispersion:", summary(update(by_type, family=quasipoisson)).dispersion)
negative = glm_nb("incidents ~ type + offset(log(service))", ships)
print(summary(negative), AIC(by_type, negative), sep="\n\n")

# Here the excess came from terms that were left out. With them, little of it remains.
print("", goodness_of_fit(update(by_type, ". ~ . + factor(year) + factor(period)")), sep="\n")
