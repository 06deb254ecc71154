"""Building a logistic model for low birth weight, from selection to diagnostics."""

from pathlib import Path

import numpy as np

from rglm import (
    anova,
    binomial,
    cbind,
    coef,
    confint,
    cooks_distance,
    drop1,
    factor,
    glm,
    hatvalues,
    hoslem_test,
    pseudo_r2,
    read_table,
    roc,
    rstudent,
    step,
    update,
    vif,
)

births = read_table(Path(__file__).parents[1] / "data" / "birthwt.csv")
births["race"] = factor(births.race, labels=["white", "black", "other"])

full = glm("low ~ age + lwt + race + smoke + I(ptl > 0) + ht + ui + ftv", binomial, births)
print(drop1(full, test="Chisq"), vif(full), sep="\n\n")

# Tests and intervals take no account of a search, so after one they look better than they are.
chosen = step(full, trace=False)
print("", chosen.steps, anova(chosen, full), sep="\n\n")

# Is the logit straight in the mother's weight? A spline would let it bend.
print("", anova(chosen, update(chosen, ". ~ . - lwt + ns(lwt, 3)")), sep="\n")

print("", np.exp(cbind(confint(chosen), OR=coef(chosen))).round(3), sep="\n")
print(hoslem_test(chosen), roc(chosen), pseudo_r2(chosen).round(3), sep="\n")

influence = cbind(leverage=hatvalues(chosen), residual=rstudent(chosen), cook=cooks_distance(chosen))
print("\nThe rows that move the fit most:", influence.nlargest(3, "cook").round(3), sep="\n")
