"""Cross-validated lasso paths, for benchmarks/models.py. The number compared is the least loss."""

from workloads import Workload


def in_rglm(formula, frame):
    import rglm

    folds = [row % 10 for row in range(1, len(frame) + 1)]
    return lambda: rglm.cv_glmnet(formula, frame, rglm.binomial, foldid=folds).cvm.min()


_CALL = "min(glmnet::cv.glmnet(x, d$y, family = 'binomial', foldid = seq_len(nrow(d)) %% 10 + 1)$cvm)"
_PEERS = {"rglm": in_rglm}, {"glmnet": ("x <- model.matrix(f, d)[, -1]", _CALL)}
LASSO = {"lasso": (Workload(20_000, 100, (4,)), *_PEERS), "lasso_small": (Workload(300, 8, (4,)), *_PEERS)}
