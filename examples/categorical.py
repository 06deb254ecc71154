"""Hours of sleep and days off school: outcomes that are ordered, unordered, or often zero."""

from pathlib import Path

import pandas as pd

from rglm import AIC, avg_slopes, brant, glm, glm_nb, hurdle, interpret, multinom, poisson, polr, read_table, rootogram

data = Path(__file__).parents[1] / "data"
youths = read_table(data / "YouthRisk2009.csv")
hours = youths["Sleep"].str.extract(r"(\d+)")[0].astype(float)
youths = youths.assign(sleep=pd.cut(hours, [0, 6, 7, 12], labels=["short", "seven", "long"]))

# Ordered classes need one slope for each predictor, if it is the same at every threshold. Brant's test asks that.
ordered = polr("sleep ~ Age + SmokeLife", youths)
print(ordered.summary(), interpret(ordered), brant(ordered), sep="\n\n")

# Without the order, each class has slopes of its own. Here they do not earn their place.
unordered = multinom("sleep ~ Age + SmokeLife", youths)
print(AIC(ordered, unordered), avg_slopes(unordered, variables="SmokeLife"))

# More zeros than a Poisson model expects are often only a sign of more spread. Rootograms show which it is.
pupils = read_table(data / "quine.csv")
narrow, wide = glm("Days ~ Eth + Age", poisson, pupils), glm_nb("Days ~ Eth + Age", pupils)
two_parts = hurdle("Days ~ Eth + Age | Eth", pupils, dist="negbin")
print(AIC(narrow, wide, two_parts), two_parts.summary(), sep="\n")
for name, fit in {"narrow": narrow, "two_parts": two_parts}.items():
    rootogram(fit, max=40).figure.savefig(f"{name}.png")
