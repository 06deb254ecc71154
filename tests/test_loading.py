"""Most models load on first use."""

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


def test_no_module_loads_scipy_special_before_it_is_called():
    code = "import sys; from rglm import *; print('scipy.special' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
