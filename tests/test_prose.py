"""Every figure that a lesson quotes comes from one of its cells, or is worked out here."""

import math

import numpy as np
import pytest

from course_lib import real
from course_lib.exercises import exercise
from course_lib.exercises._catalogue import catalogue
from course_lib.real._hub import PINNED
from tests import prose_numbers
from tools import notebooks

GPT2, BERT, SMOLLM2 = (PINNED[name].megabytes for name in ("gpt2", "bert", "smollm2"))
GPT2_POSITIONS, GPT2_VOCABULARY, SMOLLM2_POSITIONS, SMOLLM2_BASE = 1024, 50_257, 8192, 100_000

# Arithmetic that the prose does for itself, and facts about the models.
WORKED = {
    "01": [math.log(3), 2 + 100, -1 + 100, 1 + 100],
    "02": [3 * 5 * 2],
    "03": [3**3, GPT2_POSITIONS, math.degrees(1)],
    "04": [3**3, round(math.exp(10), -3)],
    "06": [512 / 8, 32 * 32],
    "07": [GPT2],
    "08": [0.5 * 3, math.log(7)],
    "10": [1 - 3 / (3 + math.exp(4)), 12 * 12],
    "11": [GPT2, round(BERT + SMOLLM2, -2), GPT2_VOCABULARY, 37 + 1],
    "12": [GPT2, (GPT2 + BERT + SMOLLM2) / 1000, 2 * 48],
    "13": [GPT2, math.log(0.5 / 0.9), math.log(0.5 / 0.1)],
    "14": [SMOLLM2, 30 * 9, 12 * 12, 128_000**2 * 2 / 1e9, 1 - 800 / 80_000],
    "15": [
        GPT2,
        SMOLLM2,
        GPT2_POSITIONS,
        SMOLLM2_POSITIONS,
        SMOLLM2_BASE,
        3 * 30,
        320 - 64,
        320 - 65,
    ],
}
# Not results: heads' names, examples, and settings from another section or to try.
NAMED = {
    "02": ["100"],
    "07": ["5.5"],
    "08": ["0.0001"],
    "09": ["48", "512"],
    "10": ["0.1", "32", "64", "2,000"],
    "11": ["3.7", "100"],
    "13": ["0.10", "4.11", "11.9"],
}


@pytest.mark.parametrize("source", notebooks.sources(), ids=lambda s: f"lesson{s.name[:2]}")
def test_quoted_figures_are_computed(source):
    worked, named = WORKED.get(source.name[:2], []), NAMED.get(source.name[:2], [])
    left = prose_numbers.unsupported(notebooks.read_built(source))
    unexplained = [each.text for each in left if not any(map(each.matches, worked))]
    assert sorted(unexplained) == sorted(named), "Assert it in a cell, or work it out in WORKED"
    assert all(any(each.matches(number) for each in left) for number in worked), "Prune WORKED"


@pytest.mark.model("gpt2")
def test_facts_about_gpt2():
    config = real.load("gpt2").config
    assert (config.n_positions, config.vocab_size) == (GPT2_POSITIONS, GPT2_VOCABULARY)


@pytest.mark.model("smollm2")
def test_facts_about_smollm2():
    config = real.load("smollm2").config
    assert config.max_position_embeddings == SMOLLM2_POSITIONS
    assert config.rope_parameters["rope_theta"] == SMOLLM2_BASE


def tensor(values):
    return pytest.importorskip("torch").tensor(values)


EXAMPLES = {  # what a prompt says, and the same said of the solution
    "centre_rows": (
        "`[[1, 3], [10, 30]]` becomes `[[-1, 1], [-10, 10]]`",
        lambda f: f(np.array([[1, 3], [10, 30]])).tolist() == [[-1, 1], [-10, 10]],
    ),
    "subject_key": (
        "a share of 0.646 and a verb key of 0.4 should give about 1.",
        lambda f: round(f(0.646, 0.4), 2) == 1,
    ),
    "split_heads": (
        "two heads, `[[0, 1, 2, 3], [4, 5, 6, 7]]` gives head 0 `[[0, 1], [4, 5]]`",
        lambda f: f(np.arange(8).reshape(2, 4), 2)[0].tolist() == [[0, 1], [4, 5]],
    ),
    "sink_score": (
        "four scores of 0 and a share of 0.2, the answer is 0.",
        lambda f: np.isclose(f(np.zeros(4), 0.2), 0),
    ),
    "descend": (
        "a rate of 0.1, it should go from 1 to 0.8 to 0.64.",
        lambda f: np.isclose(f(lambda x: x**2, tensor(1.0), 0.1, 2).item(), 0.64),
    ),
    "after_twin": (
        "For `[5, 8, 5]`, only `[2, 1]` is True",
        lambda f: np.argwhere(f(np.array([5, 8, 5]))).tolist() == [[2, 1]],
    ),
    "abstaining_weights": (
        "two scores of 0 and a sink score of ln 2 give weights of 0.25 each",
        lambda f: np.allclose(f(tensor([[[[0.0, 0.0]]]]), tensor([math.log(2)])), 0.25),
    ),
    "duplicate_token_score": (
        "ids `[7, 3, 7]`, the answer is `weights[..., 2, 0]`",
        lambda f: f(np.arange(9).reshape(3, 3), [7, 3, 7]) == 6,
    ),
    "pair_resolved": (
        "`[[0.5, 0.1], [0.2, 0.3]]` is resolved, and `[[0.5, 0.1], [0.3, 0.2]]` is not",
        lambda f: f(np.array([[0.5, 0.1], [0.2, 0.3]])) > f(np.array([[0.5, 0.1], [0.3, 0.2]])),
    ),
    "keep_sinks": (
        "`[0, 1, 17, 18, 19, 20]` with a size of 5 and 2 sinks gives `[0, 1, 18, 19, 20]`",
        lambda f: f([0, 1, 17, 18, 19, 20], 5, 2) == [0, 1, 18, 19, 20],
    ),
}


LESSON_OF = {each.id: number for number, lesson in catalogue().items() for each in lesson}


@pytest.mark.parametrize("id", EXAMPLES, ids=lambda id: f"lesson{LESSON_OF[id]}-{id}")
def test_a_prompts_example_agrees_with_the_solution(id):
    says, holds = EXAMPLES[id]
    cells = [cell for source in notebooks.sources() for cell in notebooks.read_built(source).cells]
    (index,) = [i for i, cell in enumerate(cells) if f'exercise("{id}").check(' in cell.source]
    assert says in " ".join(cells[index - 1].source.split())
    assert holds(exercise(id)._solution)
