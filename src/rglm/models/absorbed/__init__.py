"""`feols`, `fepois` and `feglm`: models whose large factors are absorbed, with the conventions of fixest."""
