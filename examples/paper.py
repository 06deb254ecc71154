"""Smoking and low birth weight, from a fit to a finished table and figure. It needs the plot and tables extras."""

from pathlib import Path

import matplotlib.pyplot as plt

import rglm

births = rglm.read_table(Path(__file__).parents[1] / "data" / "birthwt.csv")
births["race"] = rglm.factor(births.race, labels=["White", "Black", "Other"])
label = {"smoke": "Smoked in pregnancy", "race": "Race", "lwt": "Mother's weight (lb)", "ht": "Hypertension"}

formula = "low ~ smoke + race + ht + lwt"
fit = rglm.glm(formula, rglm.binomial, births)

crude = rglm.tbl_uvregression(formula, rglm.binomial, births, exponentiate=True, label=label)
adjusted = rglm.tbl_regression(fit, exponentiate=True, label=label)
table = rglm.tbl_merge({"Crude": crude, "Adjusted": adjusted})
table.save("table.docx")
print(table)

# An odds ratio overstates a risk ratio when the outcome is common, so give the risks too.
difference = rglm.avg_comparisons(fit, variables="smoke").iloc[0]
print(f"\nRisk difference: {difference.estimate:.1%} ({difference['conf.low']:.1%} to {difference['conf.high']:.1%})")
print(rglm.interpret(fit, per={"lwt": 10}, label=label | {"low": "low birth weight"})["lwt"])
print("Area under the ROC curve,", rglm.ci_auc(rglm.roc(fit)))

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4), width_ratios=[3, 2], layout="constrained")
rglm.plot_coefficients(fit, label=label, conf_method="profile", ax=left)
curved = rglm.update(fit, ". ~ . - lwt + ns(lwt, 2)")
rglm.plot_effect(curved, "lwt", ref=120, ax=right).set_xlabel(label["lwt"])
figure.savefig("figure.png", dpi=150)
