"""Seeds, and the independence of a fitted model from later parameter changes."""

import numpy as np
import pytest

from actionlet import ActionletEnsemble, Clip, InputError, Recognizer, load_model, save_model
from actionlet.core.errors import ActionletWarning
from actionlet.datasets.synthetic import make_dataset, write_dataset
from actionlet.serialization.container import serialize_model

pytestmark = pytest.mark.filterwarnings("ignore::actionlet.core.errors.ActionletWarning")


@pytest.fixture(scope="module")
def dataset():
    return make_dataset(["wave", "kick"], subjects=3, takes=1, fps=10)


def predict_with_refit(model, clips):
    reduced_clips = [Clip(clip.positions[:, 1:], clip.skeleton.joints[1:], clip.fps) for clip in clips]
    return model.predict_proba([*clips, *reduced_clips]).tolist()


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(0), np.random.default_rng(0)])
def test_fit_draws_new_seed_that_saved_model_retains(dataset, random_state, tmp_path):
    model = Recognizer(random_state=random_state)
    first_embedding = model.fit_transform(dataset.clips, dataset.labels)
    assert not np.allclose(model.fit_transform(dataset.clips, dataset.labels), first_embedding)
    assert model.random_state is random_state
    save_model(model, tmp_path / "model.actionlet")
    loaded_model = load_model(tmp_path / "model.actionlet")
    assert predict_with_refit(loaded_model, dataset.clips) == predict_with_refit(model, dataset.clips)


@pytest.mark.parametrize("make_random_state", [np.random.RandomState, np.random.default_rng, np.int64])
def test_fit_with_equal_random_states_gives_equal_predictions(dataset, make_random_state):
    first_model, second_model = (
        Recognizer(random_state=make_random_state(3)).fit(dataset.clips, dataset.labels) for _ in range(2)
    )
    assert first_model.recognize(dataset.clips) == second_model.recognize(dataset.clips)


@pytest.mark.parametrize("estimator_class", [Recognizer, ActionletEnsemble])
@pytest.mark.parametrize("random_state", [-1, 1.5, "1", [1], 2**64])
def test_fit_rejects_invalid_random_state(dataset, estimator_class, random_state):
    with pytest.raises(InputError, match="random_state must be"):
        estimator_class(random_state=random_state).fit(dataset.clips, dataset.labels)


def test_train_seed_determines_spotter(dataset, run_cli, tmp_path):
    write_dataset(dataset, tmp_path / "data")
    state_priors = []
    for seed in (0, 1, 1):
        assert run_cli("train", tmp_path / "data", "--seed", seed, "-o", tmp_path / "model").status == 0
        state_priors.append(load_model(tmp_path / "model").frame_classifier_.priors)
    assert not np.array_equal(state_priors[0], state_priors[1])
    np.testing.assert_array_equal(state_priors[1], state_priors[2])


@pytest.mark.parametrize(
    ("estimator_class", "changes"),
    [
        (Recognizer, {"sides_matter": False, "attributes": "absent.csv"}),
        (ActionletEnsemble, {"C": 0.01, "levels": 1}),
    ],
)
def test_set_params_does_not_change_fitted_model(dataset, estimator_class, changes, tmp_path):
    model, expected_model = (
        estimator_class(["skeleton"]).fit(dataset.clips, dataset.labels) for _ in range(2)
    )
    model.use[0] = "depth"
    model.set_params(random_state=5, background="wave", skeleton="utd-mhad", fps=99, **changes)
    assert model.sources_ == ("skeleton",)
    assert predict_with_refit(model, dataset.clips) == predict_with_refit(expected_model, dataset.clips)
    arrays = [clip.positions for clip in dataset.clips]
    with pytest.warns(ActionletWarning, match="no effect until the next fit"):
        assert model.recognize(arrays) == expected_model.recognize(arrays)
    # safetensors writes the keys of its header in an arbitrary order, so the bytes are compared without their order.
    assert sorted(serialize_model(model.fit_spotter())) == sorted(
        serialize_model(expected_model.fit_spotter())
    )


@pytest.mark.parametrize("sides_matter", ["False", None, 0.5])
def test_fit_rejects_non_boolean_sides_matter(dataset, sides_matter):
    with pytest.raises(InputError, match="sides_matter must be True or False"):
        Recognizer(sides_matter=sides_matter).fit(dataset.clips, dataset.labels)


def test_fit_warns_if_sides_of_numbered_joints_are_ignored(dataset):
    with pytest.warns(ActionletWarning, match="cannot swap left and right"):
        Recognizer(sides_matter=False).fit([Clip(clip.positions) for clip in dataset.clips], dataset.labels)


def test_fit_rejects_fractional_groups_and_accepts_integral_floats(dataset):
    with pytest.raises(InputError, match=r"got 0\.5.*sample_weight"):
        Recognizer().fit(dataset.clips, dataset.labels, np.linspace(0.5, 2, len(dataset)))
    model = Recognizer().fit(dataset.clips, dataset.labels, dataset.subjects.astype(float))
    assert len(set(model.model_.training_set.subjects)) == 3
