"""Tests of the reproducibility of DAAL's network training."""

import numpy as np
import pytest

from actionlet import DAAL
from actionlet.core.cache import get_cache_directory
from actionlet.core.errors import ActionletWarning
from actionlet.core.progress import use_progress_listener


@pytest.mark.usefixtures("torch")
def test_interrupted_training_resumes_with_identical_result(depth_dataset, make_preset, monkeypatch):
    def fit_and_transform():
        model = DAAL("skeleton", preset=make_preset("compact", epoch_count=2))
        return model.fit(depth_dataset.clips, depth_dataset.labels).transform(depth_dataset.clips)

    def raise_interrupt_after_third_epoch(task_name, completed_count, total_count):
        if completed_count == 3:
            raise KeyboardInterrupt

    expected_activations = fit_and_transform()
    monkeypatch.setattr("actionlet.methods.daal.training.CHECKPOINT_INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt), use_progress_listener(raise_interrupt_after_third_epoch):
        fit_and_transform()
    with pytest.warns(ActionletWarning, match="after 3 epochs"):
        resumed_activations = fit_and_transform()
    np.testing.assert_array_equal(resumed_activations, expected_activations)
    remaining_checkpoints = list(get_cache_directory("training").iterdir())
    assert not remaining_checkpoints


def test_training_on_cuda_is_deterministic_and_inference_matches_cpu(torch, depth_dataset, make_preset):
    if not torch.cuda.is_available():
        pytest.skip("requires CUDA")
    clips = depth_dataset.clips
    preset = make_preset("compact", epoch_count=3)
    model = DAAL(preset=preset, device="cuda").fit(clips, depth_dataset.labels)
    retrained_model = DAAL(preset=preset, device="cuda").fit(clips, depth_dataset.labels)
    gpu_activations = model.transform(clips)
    np.testing.assert_array_equal(retrained_model.transform(clips), gpu_activations)
    cpu_activations = model.set_params(device="cpu").transform(clips)
    # By default cuDNN's convolutions round their inputs to a 10-bit mantissa (TensorFloat-32), so the GPU's
    # activations match the CPU's only to within `atol`.
    np.testing.assert_allclose(cpu_activations, gpu_activations, atol=0.01 * np.abs(cpu_activations).max())
