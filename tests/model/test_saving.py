"""Saved models. The files in saved/ are never rewritten: every release must predict from them alike."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import ArgumentError, DataError, binomial, glm, lm, load_model, save_model
from rglm.models.storing import KINDS, PATH_KINDS

SAVED = Path(__file__).parents[1] / "saved"
ANSWERS = json.loads((SAVED / "answers.json").read_text())


@pytest.fixture
def file(logit, tmp_path):
    save_model(logit, tmp_path / "model.rglm")
    return tmp_path / "model.rglm"


def rewritten(file, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(document := json.loads(members["model.json"]))
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return file


@pytest.mark.parametrize("name", ANSWERS)
def test_files_of_every_release_open(name, births):
    model, wanted = load_model(SAVED / name), ANSWERS[name]
    assert_allclose(model.predict(births[::40], wanted.get("type", "response")), wanted["fit"], rtol=1e-12)
    if "deviances" in wanted:  # a penalised path has no errors
        assert_allclose(model.deviance(), wanted["deviances"], rtol=1e-12)
        return
    if "se_fit" in wanted:
        errors = model.predict(births[::40], "response", se_fit=True).se_fit
        assert_allclose(errors, np.array(wanted["se_fit"], float), rtol=1e-10)
    else:  # predict gives no errors
        assert_allclose(np.diag(model.vcov()), wanted["variances"], rtol=1e-10)
    likelihood = model.AIC() if name.startswith("svyglm") else model.logLik()
    assert_allclose([likelihood, model.deviance], np.array(wanted["totals"], float), rtol=1e-12)
    assert model.terms[0] in str(model.summary())


def test_every_kind_has_a_file():
    kinds = {json.loads(zipfile.Path(file, "model.json").read_text())["kind"] for file in SAVED.glob("*.rglm")}
    assert kinds == {*KINDS, *PATH_KINDS}
    assert {file.name for file in SAVED.glob("*.rglm")} == set(ANSWERS)


def test_another_process_predicts_the_same(births, root, tmp_path):
    fit = glm("low ~ ns(lwt, 3) * smoke + poly(age, 2) + cut(ftv, 2) + offset(ptl / 9)", binomial("cloglog"), births)
    save_model(fit, tmp_path / "m.rglm")
    code = "import rglm, sys; p = rglm.load_model(sys.argv[1]).predict(rglm.read_table(sys.argv[2]), se_fit=True)"
    command = [sys.executable, "-c", code + "; print([p.fit.tolist(), p.se_fit.tolist()])"]
    done = subprocess.run(
        [*command, tmp_path / "m.rglm", root / "data" / "birthwt.csv"], capture_output=True, check=True
    )
    wanted = fit.predict(births, se_fit=True)
    assert_allclose(json.loads(done.stdout), [wanted.fit, wanted.se_fit], rtol=1e-12)


def test_the_file_is_small_and_holds_no_rows(make_frame, tmp_path):
    frame = make_frame(50_000).assign(m=np.arange(50_000) % 35, note="a secret")
    frame.loc[0, ["g", "x"]] = "left out", np.nan
    save_model(glm("y ~ factor(m) + x + z + g + b", binomial, frame), file := tmp_path / "m.rglm")
    assert file.stat().st_size < 12_000
    with zipfile.ZipFile(file) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert [word for word in (b"secret", b"note", b"left out") if word in content] == []


def test_saving_again_gives_the_same_bytes(file, tmp_path):
    save_model(load_model(file), tmp_path / "again.rglm")
    assert (tmp_path / "again.rglm").read_bytes() == file.read_bytes()


def test_a_failed_save_leaves_the_old_file(file, births):
    before = file.read_bytes()
    with pytest.raises(ArgumentError, match="own function 'half'"):
        save_model(lm("bwt ~ half(lwt)", births, env={"half": lambda x: x / 2}), file)
    own = rglm.Link("own", np.log, np.exp, np.exp)
    with pytest.raises(ArgumentError, match="holds no code"):
        save_model(glm("ftv ~ age", rglm.poisson(own), births), file)
    with pytest.raises(DataError, match="Cannot write"):
        save_model(load_model(file), file.parent / "nowhere" / "m.rglm")
    assert file.read_bytes() == before
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda document: document.update(version=99), "newer rglm"),
        (lambda document: document.update(kind="future"), "newer rglm"),
        (lambda document: document.pop("statistics"), "damaged"),
        (lambda document: document["coefficients"]["names"].pop(), "damaged"),
        (lambda document: document["statistics"].update(deviance="much"), "damaged"),
        (lambda document: document["statistics"].update(column_means=[1.0]), "damaged"),
        (lambda document: document["family"].update(name="print"), "damaged"),
        (lambda document: document["design"].update(formula="low ~ __import__('os')"), "damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(file, change, words):
    with pytest.raises(DataError, match=words):
        load_model(rewritten(file, change))


def test_damage_anywhere_is_refused_or_harmless(file, logit):
    whole = file.read_bytes()
    for place in range(0, len(whole), 7):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]):
            file.write_bytes(damaged)
            try:
                assert load_model(file).vcov().equals(logit.vcov())
            except DataError as error:
                assert str(file) in str(error)


def test_other_files_are_refused(tmp_path, logit):
    pd.to_pickle(logit, tmp_path / "fit.pkl")
    with pytest.raises(DataError, match="not a file from save_model"):
        load_model(tmp_path / "fit.pkl")
    with pytest.raises(DataError, match="Check the path"):
        load_model(tmp_path / "absent.rglm")


def test_a_dask_fit_is_saved_like_any_other(logit, births, file):
    import dask.dataframe as dd

    save_model(logit.update(data=dd.from_pandas(births, npartitions=3)), file)
    assert_allclose(load_model(file).predict(births, se_fit=True).se_fit, logit.predict(se_fit=True).se_fit, rtol=1e-8)


def test_update_keeps_the_contrasts_and_asks_for_lost_constants(births, file):
    least = 100  # noqa: F841
    fit = lm("bwt ~ factor(race)", births, "lwt > least", contrasts={"factor(race)": [[1], [0], [-1]]})
    save_model(fit, file)
    with pytest.raises(ArgumentError, match="uses 'least'"):
        load_model(file).update(data=births)
    assert_allclose(load_model(file).update(data=births, subset="lwt > 100").coef(), fit.coef())
