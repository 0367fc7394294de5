"""Model files are validated when loaded, are written atomically, and store their own feature settings."""

from functools import partial

import numpy as np
import pytest
from msgspec.structs import replace
from safetensors.numpy import save_file

from actionlet import FourierSVM, InputError, Recognizer, load_model, save_model
from actionlet.datasets.synthetic import make_dataset
from actionlet.features.filtering import TrackSettings
from actionlet.features.joint_signals import SignalSettings
from actionlet.features.random_features import make_random_projections
from actionlet.methods.recognizer import depth_encoder, estimator, joint_encoder
from actionlet.methods.recognizer.depth_histograms import EdgeHistogramExtractor
from actionlet.serialization import container, schema


def make_modified_signal_settings(*arguments, make_default_settings=SignalSettings.from_frame_count):
    """Return the result of `SignalSettings.from_frame_count`, with non-default `log_compression_scales`.

    Tests patch this function over that method. The default of `make_default_settings` keeps the original method.
    """
    return replace(make_default_settings(*arguments), log_compression_scales=(5.0, 5.0, 5.0, 5.0))


make_zero_threshold_projections = partial(make_random_projections, threshold_range=(0, 0))
# The arguments of `monkeypatch.setattr` that simulate a later release with different default feature settings.
SETTINGS_PATCHES = {
    "tracks": (estimator, "RECOGNIZER_TRACK_SETTINGS", TrackSettings(9, 0.1, 0.3, 0.2, 1, 10, 1, 0)),
    "signals": (SignalSettings, "from_frame_count", make_modified_signal_settings),
    "joint-projections": (joint_encoder, "make_random_projections", make_zero_threshold_projections),
    "depth-projections": (depth_encoder, "make_random_projections", make_zero_threshold_projections),
    "depth-histograms": (
        estimator,
        "EdgeHistogramExtractor",
        partial(EdgeHistogramExtractor, view_size_pixels=24, step_count=9),
    ),
}


def clear_encoder_caches():
    joint_encoder.build_joint_encoder.cache_clear()
    depth_encoder.build_depth_encoder.cache_clear()


@pytest.fixture(scope="module")
def model(synthetic_dataset):
    return FourierSVM().fit(synthetic_dataset.clips, synthetic_dataset.labels)


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "moves.actionlet"


@pytest.mark.parametrize(
    ("corrupt_content", "expected_message"),
    [
        pytest.param(lambda content: b"", "not an actionlet model", id="empty"),
        pytest.param(lambda content: content[: len(content) // 2], "truncated", id="first-half"),
        pytest.param(
            lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
            "checksum",
            id="flipped-bit",
        ),
        pytest.param(lambda content: content.replace(b"wave", b"wavy"), "checksum", id="edited-label"),
        pytest.param(lambda content: b"\x80\x04a pickle", "not an actionlet model", id="pickle"),
    ],
)
def test_load_model_rejects_corrupt_file(model, model_path, corrupt_content, expected_message):
    save_model(model, model_path)
    model_path.write_bytes(corrupt_content(model_path.read_bytes()))
    with pytest.raises(InputError, match=f"moves.actionlet.*{expected_message}"):
        load_model(model_path)


def test_load_model_rejects_safetensors_file_of_another_program(model_path):
    save_file({"weights": np.ones(3)}, model_path)
    with pytest.raises(InputError, match="but not an actionlet model"):
        load_model(model_path)


def test_load_model_rejects_newer_format_version(model, model_path, monkeypatch):
    with monkeypatch.context() as version_patch:
        version_patch.setattr(container, "FORMAT_VERSION", 99)
        save_model(model, model_path)
    with pytest.raises(InputError, match=r"newer format 99.*Upgrade"):
        load_model(model_path)


def test_load_model_names_field_of_wrong_type(model, model_path, monkeypatch):
    model_json, arrays = schema.encode_saved_model(schema.SavedModel(model.method, {}, model.model_, None))
    invalid_json = model_json.replace('"frames":32', '"frames":"x"')
    monkeypatch.setattr(schema, "encode_saved_model", lambda _: (invalid_json, arrays))
    save_model(model, model_path)
    with pytest.raises(InputError, match=r"tracks\.frames"):
        load_model(model_path)


def test_save_model_on_full_disk_preserves_existing_file(model, model_path, monkeypatch):
    def raise_disk_full_error(_):
        raise OSError(28, "No space left on device")

    model_path.write_bytes(b"old")
    monkeypatch.setattr("os.fsync", raise_disk_full_error)
    with pytest.raises(InputError, match="No space"):
        save_model(model, model_path)
    assert [path.read_bytes() for path in model_path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize("patch_name", SETTINGS_PATCHES)
def test_load_model_after_defaults_change_uses_stored_feature_settings(
    patch_name, model_path, monkeypatch, request
):
    dataset = make_dataset(["wave", "kick"], subjects=2, takes=1, depth=True, fps=10)
    model = Recognizer().fit(dataset.clips, dataset.labels)
    save_model(model, model_path)
    expected_decision = model.decide(dataset.clips)

    monkeypatch.setattr(*SETTINGS_PATCHES[patch_name])
    # The caches are cleared now so that new encoders use the patched setting, and again after the test so that
    # later tests do not reuse those encoders.
    clear_encoder_caches()
    request.addfinalizer(clear_encoder_caches)
    new_probabilities = Recognizer().fit(dataset.clips, dataset.labels).predict_proba(dataset.clips)
    assert not np.allclose(new_probabilities, expected_decision.probabilities, rtol=1e-3)

    loaded_decision = load_model(model_path).decide(dataset.clips)
    np.testing.assert_array_equal(loaded_decision.novelty, expected_decision.novelty)
    np.testing.assert_array_equal(loaded_decision.probabilities, expected_decision.probabilities)
