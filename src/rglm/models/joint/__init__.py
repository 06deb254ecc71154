"""Models with several linear predictors: `multinom`, `polr`, `zeroinfl`, `hurdle`, and the user's own by `vglm`."""
