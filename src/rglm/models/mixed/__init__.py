"""`lmer`, `glmer` and `glmer_nb`, with what lme4 and lmerTest report of them."""
