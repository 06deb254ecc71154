# Records R's answers for test_recorded.py. From the project's root: Rscript tests/recorded/record.R
# It needs MASS, sandwich, lmtest, car, logistf, statmod, broom and jsonlite, and an English locale.
suppressMessages({library(MASS); library(splines); library(sandwich); library(lmtest)})
options(useFancyQuotes = FALSE, width = 10000)
births <- read.csv("data/birthwt.csv"); ships <- read.csv("data/ships.csv")
quine <- read.csv("data/quine.csv"); teens <- read.csv("data/YouthRisk2009.csv")
births$gappy <- ifelse(seq_len(189) %% 10 == 0, NA, births$age)

fits <- list(
  logit = glm(low ~ lwt + factor(race) * smoke + age, binomial, births),
  weights = glm(low ~ lwt + smoke, binomial("probit"), births, weights = ftv + 1),
  offset = glm(incidents ~ type + factor(period), poisson, ships, offset = log(service), subset = service > 0),
  aliased = glm(bwt ~ lwt + I(2 * lwt) + smoke + ht, gaussian, births),
  dropped = glm(bwt ~ gappy + ns(lwt, 2), Gamma("log"), births, na.action = na.exclude),
  cbind = glm(cbind(Days, 90 - Days) ~ Eth + Age, binomial("cloglog"), quine),
  no_intercept = glm(Days ~ 0 + Age + Sex, poisson("sqrt"), quine),
  quasi = glm(Days ~ Eth * Sex + ordered(Age), quasipoisson, quine),
  inverse = glm(bwt ~ lwt + C(factor(race), sum), inverse.gaussian("inverse"), births),
  tweedie = glm(Days ~ Eth + Lrn, statmod::tweedie(1.5, 0), quine),
  negative_binomial = glm.nb(Days ~ Eth + Age, quine)
)
below <- function(lines, heading) I(lines[grep(heading, lines)[1]:length(lines)])
printed <- function(x, ...) I(capture.output(print(x, ...)))
answers <- function(fit) lapply(alist(
  summary = below(printed(summary(fit), show.residuals = TRUE), "^Deviance Residuals"),
  anova = printed(anova(fit)),
  drop1 = printed(drop1(fit, test = "Chisq")),
  coef = coef(fit), vcov = vcov(fit), confint = confint(fit), confint_default = confint.default(fit),
  logLik = logLik(fit), BIC = BIC(fit), step = coef(step(fit, trace = 0)),
  fitted = head(fitted(fit), 12), residuals = head(residuals(fit), 12),
  partial = head(residuals(fit, "partial"), 12), se_fit = head(predict(fit, se.fit = TRUE)$se.fit, 12),
  hatvalues = head(hatvalues(fit), 12), cooks_distance = head(cooks.distance(fit), 12),
  rstandard = head(rstandard(fit), 12), rstudent = head(rstudent(fit), 12), dfbetas = head(dfbetas(fit), 12),
  vcovHC = vcovHC(fit), vcovHC5 = vcovHC(fit, "HC5"), vif = as.matrix(car::vif(fit))[, 1]
), function(code) tryCatch({
  value <- suppressMessages(suppressWarnings(eval(code)))
  if (is.character(value)) value else I(as.vector(value))
}, error = function(e) "refused"))

firth <- logistf::logistf(low ~ lwt + ht, births, control = logistf::logistf.control(xconv = 1e-9, gconv = 1e-9))
options(width = 80)
others <- list(
  firth = list(coef = I(unname(coef(firth))), vcov = I(c(vcov(firth))), confint = I(c(confint(firth)))),
  step_trace = I(capture.output(invisible(step(glm(low ~ age + lwt + ftv, binomial, births), ~ . + smoke * ht)))),
  brief = below(printed(fits$logit), "^Coefficients"),
  lrtest = printed(lrtest(fits$logit)),
  wald_test = printed(car::linearHypothesis(fits$logit, c("lwt = age", "smoke = 1"))),
  add1 = printed(add1(fits$quasi, ~ . + Lrn, test = "F")),
  nb_anova = printed(anova(update(fits$negative_binomial, . ~ Eth), fits$negative_binomial)),
  small_df = below(printed(summary(glm(bwt ~ lwt, data = births[1:5, ]), show.residuals = TRUE), show.residuals = TRUE), "^Deviance R"),
  vcovCL = I(c(vcovCL(fits$logit, births[c("ftv", "age")]))),
  sleep = below(printed(summary(glm(Sleep7 ~ Age, binomial, teens)), show.residuals = TRUE), "^Deviance R")
)
jsonlite::write_json(list(fits = lapply(fits, answers), others = others), "tests/recorded/answers.json",
                     auto_unbox = TRUE, digits = I(12), na = "string", pretty = TRUE)
