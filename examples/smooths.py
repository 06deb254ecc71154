"""Traffic deaths and unemployment: letting the data choose a curve, and seeing what it was hiding."""

from pathlib import Path

from rglm import AIC, avg_slopes, coef, cv_glmnet, gam, k_check, lm, plot, read_table, summary, update

deaths = read_table(Path(__file__).parents[1] / "data" / "fatalities.csv")
deaths = deaths.assign(rate=10000 * deaths["fatal"] / deaths["pop"])

# A penalty on bending chooses how far each curve departs from a line, which has an edf of 1.
lines = lm("rate ~ beertax + unemp", deaths)
curves = gam("rate ~ s(beertax) + s(unemp)", data=deaths, method="REML")
print(summary(curves))

# Rows of one state are alike, and the curves above partly trace that. A random effect is one more penalised term.
within = update(curves, ". ~ . + s(state, bs = 're')")
print(summary(within).s_table.round(3), AIC(lines, curves, within), k_check(within), sep="\n\n")
plot(within).savefig("curves.png")

# Between states deaths rise with unemployment, and within a state they fall.
for fit in (curves, within):
    print(avg_slopes(fit, variables="unemp"))

# The lasso penalises size. Of the 47 contrasts between states, it keeps those that help to predict unseen rows.
lasso = cv_glmnet("rate ~ beertax + unemp + state", deaths, seed=1)
print(lasso)
print(coef(lasso, s="lambda.1se").head(6).round(3))
plot(lasso).figure.savefig("lasso.png")
