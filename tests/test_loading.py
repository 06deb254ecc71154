"""Most models, the effects and the plots load on first use."""

import pickle
import subprocess
import sys

import rglm

CODE = """
import gc, pickle, sys, rglm
assert gc.isenabled() and not gc.get_freeze_count()
assert "rglm.models.gam" not in sys.modules and "gam" in dir(rglm)
print(pickle.load(sys.stdin.buffer).summary())
"""


def test_a_model_that_was_never_imported_opens_and_prints_as_its_own_kind(births):
    fit = rglm.gam("bwt ~ s(age)", data=births)
    done = subprocess.run([sys.executable, "-c", CODE], input=pickle.dumps(fit), capture_output=True, check=True)
    assert done.stdout.decode().split() == str(fit.summary()).split()


def test_a_result_from_a_method_can_be_plotted_before_anything_else_has_loaded(root):
    code = """
import sys, matplotlib, rglm
assert "rglm.plots" not in sys.modules and "rglm.inference.effects" not in sys.modules
matplotlib.use("agg")
fit = rglm.glm("low ~ lwt + factor(race)", rglm.binomial, rglm.read_table("data/birthwt.csv"))
for result in (fit.roc(), fit.simulateResiduals(), fit.emmeans("race"), fit.Boot(R=20)):
    rglm.plot(result)
"""
    subprocess.run([sys.executable, "-c", code], cwd=root, check=True)


def test_no_module_loads_scipy_special_before_it_is_called():
    code = "import sys; from rglm import *; print('scipy.special' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
