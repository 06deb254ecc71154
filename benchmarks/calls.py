# ruff: noqa: E501
"""What functions.py times. Each line is a call in Python and then, after `#`, R's counterpart if it has one.

A lone `#` means that R's call reads the same. `d` is the data, `one` its first row, and `fit` the model of the section.
"""

RHS = "x0 + x1 + x2 + x3 + f0 + f1"
MODELS = f"""
glm("y ~ {RHS}", binomial, d)  # glm(y ~ {RHS}, binomial, d, na.action = na.fail)
glm_nb("k ~ {RHS}", d)  # MASS::glm.nb(k ~ {RHS}, d)
lm("z ~ {RHS}", d)  # lm(z ~ {RHS}, d)
aov("z ~ f0 + f1", d)  # aov(z ~ f0 + f1, d)
lmer("z ~ {RHS} + (1 | id)", d)  # lmerTest::lmer(z ~ {RHS} + (1 | id), d)
glmer("y ~ {RHS} + (1 | id)", d, binomial)  # lme4::glmer(y ~ {RHS} + (1 | id), d, binomial)
feols("z ~ {RHS} | id", d)  # fixest::feols(z ~ {RHS} | id, d)
fepois("k ~ {RHS} | id", d)  # fixest::fepois(k ~ {RHS} | id, d)
gam("y ~ s(x2) + s(x3) + x0 + x1 + f0 + f1", binomial, d)  # mgcv::gam(y ~ s(x2) + s(x3) + x0 + x1 + f0 + f1, binomial, d)
multinom("grade ~ {RHS}", d)  # nnet::multinom(grade ~ {RHS}, d, Hess = TRUE, trace = FALSE)
polr("grade ~ {RHS}", d)  # MASS::polr(grade ~ {RHS}, d, Hess = TRUE)
zeroinfl("k ~ {RHS} | x0", d)  # pscl::zeroinfl(k ~ {RHS} | x0, d)
hurdle("k ~ {RHS} | x0", d)  # pscl::hurdle(k ~ {RHS} | x0, d)
svyglm("y ~ {RHS}", design, family=quasibinomial)  # survey::svyglm(y ~ {RHS}, design, family = quasibinomial)
cv_glmnet(X, d.y, family="binomial")  # glmnet::cv.glmnet(X, d$y, family = "binomial")
"""

# Each is tried on every model, and left out where rglm refuses it.
VERBS = """
str(fit)  # capture.output(print(fit))
str(summary(fit))  # capture.output(print(summary(fit)))
coef(fit)  #
vcov(fit)  #
logLik(fit)  #
AIC(fit)  #
fitted(fit)  #
residuals(fit)  #
predict(fit, d)  #
predict(fit, one)  #
predict(fit, d, se_fit=True)  # predict(fit, d, se.fit = TRUE)$se.fit[[1]]
tidy(fit)  # broom::tidy(fit)
glance(fit)  # broom::glance(fit)
augment(fit)  # broom::augment(fit)
model_matrix(fit)  # model.matrix(fit)
hatvalues(fit)  #
confint(fit)  #
anova(fit)  #
Anova(fit)  # car::Anova(fit)
drop1(fit)  #
simulate(fit, 10)  # simulate(fit, 10)
vcovCL(fit, "id")  # sandwich::vcovCL(fit, d$id)
str(emmeans(fit, "pairwise ~ f1"))  # capture.output(print(emmeans::emmeans(fit, pairwise ~ f1)))
avg_slopes(fit)  # marginaleffects::avg_slopes(fit)
r2(fit)  # performance::r2(fit)
simulateResiduals(fit)  # DHARMa::simulateResiduals(fit)
str(tbl_regression(fit))  # gtsummary::tbl_regression(fit)
str(modelsummary(fit))  # modelsummary::modelsummary(fit, "markdown")
save_model(fit, "fit.rglm")  # saveRDS(fit, "fit.rds")
load_model("fit.rglm")  # readRDS("fit.rds")
"""

OWN = {
    "glm": f"""
confint_default(fit)  # confint.default(fit)
predict(fit, type="terms")  #
predict_glm(fit, d, "response")  # predict.glm(fit, d, "response")
coefficients(fit), deviance(fit), df_residual(fit), nobs(fit)  # list(coefficients(fit), deviance(fit), df.residual(fit), nobs(fit))
fitted_values(fit), resid(fit), weights(fit, "working")  # list(fitted.values(fit), resid(fit), weights(fit, "working"))
BIC(fit), AICc(fit), extractAIC(fit)  # list(BIC(fit), MuMIn::AICc(fit), extractAIC(fit))
model_frame(fit)  # model.frame(fit)
cov2cor(vcov(fit))  #
cooks_distance(fit)  # cooks.distance(fit)
rstandard(fit)  #
rstudent(fit)  #
dfbeta(fit)  #
dfbetas(fit)  #
dffits(fit)  #
covratio(fit)  #
influence_measures(fit)  # influence.measures(fit)
vif(fit)  # car::vif(fit)
vcovHC(fit)  # sandwich::vcovHC(fit)
coeftest(fit)  # lmtest::coeftest(fit)
wald_test(fit, "x1 = x2")  # car::linearHypothesis(fit, "x1 = x2")
lincom(fit, "x1 + x2")  # car::deltaMethod(fit, "x1 + x2")
deltaMethod(fit, "x1 / x2")  # car::deltaMethod(fit, "x1 / x2")
dose_p(fit, ["(Intercept)", "x0"])  # MASS::dose.p(fit)
str(emtrends(fit, "f0", "x0"))  # capture.output(print(emmeans::emtrends(fit, "f0", "x0")))
str(pairs(regrid(emmeans(fit, "f1"))))  # capture.output(print(pairs(emmeans::regrid(emmeans::emmeans(fit, "f1")))))
str(contrast(emmeans(fit, "f1")))  # capture.output(print(emmeans::contrast(emmeans::emmeans(fit, "f1"))))
allEffects(fit)  # effects::allEffects(fit)
datagrid(fit, x0=[0, 1])  # marginaleffects::datagrid(model = fit, x0 = 0:1)
predictions(fit)  # marginaleffects::predictions(fit)
comparisons(fit, variables="f0")  # marginaleffects::comparisons(fit, variables = "f0")
slopes(fit, variables="x0")  # marginaleffects::slopes(fit, variables = "x0")
avg_predictions(fit, variables="f0")  # marginaleffects::avg_predictions(fit, variables = "f0")
avg_comparisons(fit)  # marginaleffects::avg_comparisons(fit)
auc(roc(fit))  # pROC::auc(pROC::roc(fit$y, fitted(fit), quiet = TRUE))
coords(roc(fit), "best")  # pROC::coords(pROC::roc(fit$y, fitted(fit), quiet = TRUE), "best")
confusion_matrix(fit)  # table(fit$y, fitted(fit) > 0.5)
hoslem_test(fit)  # ResourceSelection::hoslem.test(fit$y, fitted(fit))
pseudo_r2(fit)  # pscl::pR2(fit)
interpret(fit)
information(fit)
update(fit, ". ~ . - x1")  # update(fit, . ~ . - x1)
lrtest(fit)  # lmtest::lrtest(fit)
add1(fit, "~ . + x0:x1 + x2:f0")  # add1(fit, ~ . + x0:x1 + x2:f0)
step(fit, trace=False)  # step(fit, trace = 0)
sw(dredge(fit))  # MuMIn::sw(MuMIn::dredge(fit))
get_models(dredge(fit), "delta < 2")  # MuMIn::get.models(MuMIn::dredge(fit), delta < 2)
str(summary(model_avg(dredge(fit))))  # capture.output(print(summary(MuMIn::model.avg(MuMIn::dredge(fit)))))
cv_glm(d, fit, K=10)  # boot::cv.glm(d, fit, K = 10)
regression_table(fit, fit)  # texreg::screenreg(list(fit, fit))
str(tbl_uvregression("y ~ {RHS}", binomial, d))
str(tbl_merge([tbl_regression(fit, conf_method="wald")] * 2))
str(kable(tidy(fit)))  # knitr::kable(broom::tidy(fit))
drawn(plot(fit))  # drawn(plot(fit))
drawn(plot_roc(fit))  # drawn(plot(pROC::roc(fit$y, fitted(fit), quiet = TRUE)))
drawn(plot_effect(fit, "x0"))  # drawn(print(marginaleffects::plot_predictions(fit, "x0")))
drawn(plot_coefficients(fit))
""",
    "glm_nb": """
goodness_of_fit(fit)
testUniformity(fit)  # DHARMa::testUniformity(fit, plot = FALSE)
testZeroInflation(fit)  # DHARMa::testZeroInflation(fit, plot = FALSE)
drawn(plotQQunif(fit))  # drawn(DHARMa::plotQQunif(fit))
drawn(plotResiduals(fit))  # drawn(DHARMa::plotResiduals(fit))
drawn(rootogram(fit))
""",
    "lm": "sigma(fit)  #\ndrawn(plot(fit))  #",
    "aov": "TukeyHSD(fit)  #",
    "lmer": """
fixef(fit)  # lme4::fixef(fit)
ranef(fit)  # lme4::ranef(fit)
VarCorr(fit)  # lme4::VarCorr(fit)
isSingular(fit)  # lme4::isSingular(fit)
icc(fit)  # performance::icc(fit)
ranova(fit)  # lmerTest::ranova(fit)
drawn(plot_ranef(fit))  # drawn(print(lattice::dotplot(lme4::ranef(fit))))
""",
    "feols": "fixef(fit)  # fixest::fixef(fit)",
    "gam": "k_check(fit)  # mgcv::k.check(fit)\ndrawn(plot(fit))  #",
    "polr": "brant(fit)  # brant::brant(fit)",
    "zeroinfl": """
vuong(fit, glm("k ~ x0", poisson, d))  # capture.output(pscl::vuong(fit, glm(k ~ x0, poisson, d)))
Anova(fit, test_statistic="LR")
""",
    "cv_glmnet": "predict(fit, X)  #\ndrawn(plot(fit))  #",
}

OTHERS = f"""
glm("w ~ {RHS}", Gamma("log"), d)  # glm(w ~ {RHS}, Gamma("log"), d)
glm("w ~ {RHS}", inverse_gaussian("log"), d)  # glm(w ~ {RHS}, inverse.gaussian("log"), d)
glm("z ~ {RHS}", gaussian(), d, control=glm_control())  # glm(z ~ {RHS}, gaussian(), d, control = glm.control())
glm("k ~ {RHS}", quasipoisson(), d)  # glm(k ~ {RHS}, quasipoisson(), d)
glm("w ~ {RHS}", quasi(power(1 / 3), "mu"), d)  # glm(w ~ {RHS}, quasi(power(1 / 3), "mu"), d)
glm("k ~ {RHS}", tweedie(1.5, 0), d)  # glm(k ~ {RHS}, statmod::tweedie(1.5, 0), d)
glm("k ~ {RHS}", negative_binomial(2), d)  # glm(k ~ {RHS}, MASS::negative.binomial(2), d)
gam("k ~ s(x0) + f0", nb(), d)  # mgcv::gam(k ~ s(x0) + f0, mgcv::nb(), d)
gam("k ~ s(x0) + f0", tw(), d)  # {{library(mgcv); gam(k ~ s(x0) + f0, tw(), d)}}
glmer_nb("k ~ x0 + f0 + (1 | id)", d)  # {{library(lme4); glmer.nb(k ~ x0 + f0 + (1 | id), d)}}
feglm("y ~ {RHS} | id", d, "logit", ssc=ssc())  # fixest::feglm(y ~ {RHS} | id, d, "logit", ssc = fixest::ssc())
drawn(iplot(feols("z ~ i(f1, x0) | id", d)))  # drawn(fixest::iplot(fixest::feols(z ~ i(f1, x0) | id, d)))
glmnet(X, d.z)  # glmnet::glmnet(X, d$z)
glmnet(X, d.y, family="binomial")  # glmnet::glmnet(X, d$y, family = "binomial")
zeroinfl("k ~ {RHS} | x0", d, dist="negbin")  # pscl::zeroinfl(k ~ {RHS} | x0, d, dist = "negbin")
zeroinfl("k ~ {RHS}", d, dist="negbin")  # pscl::zeroinfl(k ~ {RHS}, d, dist = "negbin")
vglm("z ~ {RHS} | x0", Normal, d)  # mgcv::gam(list(z ~ {RHS}, ~ x0), mgcv::gaulss(b = 0), d)
svydesign("~id", weights="~w", data=d)  # survey::svydesign(~id, weights = ~w, data = d)
odds_ratio([[86, 29], [44, 30]])  # fisher.test(matrix(c(86, 44, 29, 30), 2))
levels(factor(d.id))  # levels(factor(d$id))
relevel(d.f1, "level0002")  # relevel(d$f1, "level0002")
cut(d.x0, 5)  # cut(d$x0, 5)
cbind(a=d.x0, b=d.x1)  # cbind(a = d$x0, b = d$x1)
expand_grid(a=d.x0, b=[0, 1])  # expand.grid(a = d$x0, b = 0:1)
qnorm(pnorm(d.x0))  # qnorm(pnorm(d$x0))
qlogis(plogis(d.x0))  # qlogis(plogis(d$x0))
qt(pt(d.x0, 9), 9)  # qt(pt(d$x0, 9), 9)
qchisq(pchisq(d.w, 3), 3)  # qchisq(pchisq(d$w, 3), 3)
pf(d.w, 3, 20)  # pf(d$w, 3, 20)
read_table("d.csv")  # read.csv("d.csv")
command("y ~ {RHS}", "d.csv", "--family", "binomial")  # command("summary(glm(y ~ {RHS}, binomial, read.csv('d.csv')))")
command("y ~ {RHS}", "d.csv", "--family", "binomial", "--predict", "d.csv")  # command("d <- read.csv('d.csv'); d$p <- predict(glm(y ~ {RHS}, binomial, read.csv('d.csv')), d); write.csv(d)")
command("z ~ {RHS} + (1 | id)", "d.csv", "--method", "lmer")  # command("summary(lmerTest::lmer(z ~ {RHS} + (1 | id), read.csv('d.csv')))")
"""
