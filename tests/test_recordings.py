"""Recordings match the live models, and never answer for anything that was changed."""

import re
import sys

import numpy as np
import pytest

from course_lib import masks, real
from course_lib._files import DATA
from course_lib.attention import attend
from course_lib.maps import AttentionMap
from course_lib.real import _archive, _hub, _recordings
from course_lib.real._fingerprint import UnknownValue, fingerprint
from tools import notebooks, record

SENTENCE = "The trophy did not fit in the suitcase because it was too large."


def with_its_models(source):
    names = set(re.findall(r'"(gpt2|bert|smollm2)"', source.read_text(encoding="utf-8")))
    marks = [pytest.mark.model(name) for name in sorted(names)]
    return pytest.param(source, marks=marks, id=f"lesson{source.name[:2]}")


@pytest.mark.parametrize(
    "source", [with_its_models(s) for s in notebooks.sources() if record.uses_models(s)]
)
def test_every_recording_matches_the_live_model(source):
    folder = str(_recordings.FOLDER / source.name[:2])
    record.run_with(
        source, f"_unused = record.compare_with({folder!r})", "assert not _unused, _unused"
    )


def test_recordings_name_their_origin_and_stay_small():
    revisions = {each.repository: each.revision for each in _hub.PINNED.values()}
    lessons = {source.name[:2] for source in notebooks.sources() if record.uses_models(source)}
    assert {path.parent.name for path in _recordings.FOLDER.glob("*/*")} == lessons
    for path in _recordings.FOLDER.glob("*/*"):
        about, _ = _archive.read(path)
        assert about["models"].items() <= revisions.items()
        trained = re.search(r"tiny\.train\(|train_toy\(", str(about["inputs"]))
        assert about["inputs"] and (about["models"] or trained)
    assert sum(path.stat().st_size for path in DATA.rglob("*")) < 8_000_000


@pytest.fixture
def no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr("course_lib.real._model._loaded", None)
    yield
    real.set_live(False)


def test_a_recording_answers_without_torch_and_says_so(no_torch, capsys):
    for name in ("gpt2", "openai-community/gpt2"):
        found = real.attention_map(name, SENTENCE)
        assert "recording" in found.source and "From a recording" in capsys.readouterr().out
        assert np.allclose(found.weights.sum(-1), 1, atol=1e-3)


@pytest.mark.parametrize(
    "changed",
    [
        lambda: real.attention_map("gpt2", SENTENCE + " "),
        lambda: real.attention_map("gpt2", SENTENCE, attend),
        lambda: real.attention_map("gpt2", SENTENCE, allowed=masks.window(14, 3)),
        lambda: (real.set_live(True), real.attention_map("gpt2", SENTENCE)),
    ],
)
def test_any_change_goes_live(no_torch, changed):
    with pytest.raises(real.ModelError, match="needs torch"):
        changed()


SCALE = 2


def helper(x):
    return x * SCALE


def experiment(x, shift=0):
    return [helper(each) + shift for each in x]


def test_a_fingerprint_follows_what_an_experiment_uses(monkeypatch):
    seen = {fingerprint(experiment)}
    assert fingerprint(experiment) in seen
    for target, name, value in [
        (sys.modules[__name__], "SCALE", 3),
        (sys.modules[__name__], "helper", attend),
        (experiment, "__defaults__", (1,)),
    ]:
        monkeypatch.setattr(target, name, value)
        assert fingerprint(experiment) not in seen
        seen.add(fingerprint(experiment))
    assert fingerprint(masks.window(9, 3)) != fingerprint(masks.window(9, 4))
    for opaque in (lambda: 0, object(), np.random.default_rng(0), pytest):
        with pytest.raises(UnknownValue):
            fingerprint(opaque)


def test_a_sweep_is_replayed_spot_checked_or_run(tmp_path, monkeypatch, no_torch, capsys):
    monkeypatch.setattr(_recordings, "FOLDER", tmp_path)
    (tmp_path / "00").mkdir()
    path = tmp_path / "00" / f"helper-{fingerprint({'experiment': helper, 'items': [1, 2, 3]})}.npz"
    _archive.write(path, {"models": {}}, [7, 7, 7])
    assert real.sweep(helper, [1, 2, 3]) == [7, 7, 7] and real.sweep(helper, [1, 2]) == [2, 4]
    real.set_live(True)
    with pytest.raises(real.ModelError, match="does not match"):
        real.sweep(helper, [1, 2, 3], sample=1)
    path.write_bytes(b"cut short")
    assert real.sweep(helper, [1, 2, 3]) == [2, 4, 6] and "damaged" in capsys.readouterr().out


def test_an_archive_gives_back_what_it_was_given(tmp_path):
    weights = AttentionMap(["é", "猫"], np.full((1, 1, 2, 2), 0.3), masks.causal(2))
    value = {(1, 2): [weights, np.arange(3)], "x": (np.float32(0.5), None, "text")}
    _archive.write(tmp_path / "a.npz", {}, value)
    again = _archive.read(tmp_path / "a.npz")[1]
    assert _archive.agree(value, again)
    again[1, 2][0].weights[0, 0, 1, 1] += 0.002
    assert not _archive.agree(value, again)
