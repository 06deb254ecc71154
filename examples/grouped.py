"""Sleep deprivation and reaction time: why rows from one person are not independent, and three ways to allow for it."""

from pathlib import Path

from rglm import anova, coeftest, confint, feols, icc, lm, lmer, plot_ranef, predict, read_table, summary, update

sleep = read_table(Path(__file__).parents[1] / "data" / "sleepstudy.csv")

# Least squares takes ten days of one person for ten people, so its error for Days is too small.
pooled = lm("Reaction ~ Days", sleep)
print(coeftest(pooled))

# Clustered errors mend the test, but say nothing of how people differ.
print(coeftest(pooled, vcov="~ Subject", df=17))

# Absorbing each person's level uses only the changes within people.
print(feols("Reaction ~ Days | Subject", sleep, cluster="Subject"))

# A mixed model gives each person an intercept and a slope, drawn from one distribution.
intercepts = lmer("Reaction ~ Days + (1 | Subject)", sleep)
slopes = update(intercepts, ". ~ Days + (Days | Subject)")
print(icc(intercepts), anova(intercepts, slopes), summary(slopes), sep="\n\n")
print(confint(slopes, signames=False).round(2))
plot_ranef(slopes).savefig("subjects.png")

# Far more can be said of someone who was in the study than of a stranger.
new = {"Days": 5, "Subject": [308, 0]}
print(predict(slopes, new, interval="prediction", allow_new_levels=True).round().set_axis(["308", "stranger"]))
