"""`glmnet` and `cv_glmnet`."""
