"""Tests that simulate the behaviour of other operating systems and of restricted environments."""

import mimetypes
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from actionlet import Recognizer, load_dataset, save_model
from actionlet.io.tables.clip_table import write_table
from actionlet.spotting.concatenation import concatenate_clips


@pytest.fixture(scope="module")
def spot_arguments(synthetic_dataset, tmp_path_factory):
    """Return the paths of a model and of a recording of two actions, whose file name is not ASCII."""
    directory = tmp_path_factory.mktemp("platforms")
    model_path = directory / "model.actionlet"
    recording_path = directory / "运动.csv"
    save_model(Recognizer().fit(synthetic_dataset.clips, synthetic_dataset.labels).fit_spotter(), model_path)
    recording, _ = concatenate_clips(synthetic_dataset.clips[:2], [1, 1], 0.003, np.random.default_rng(0))
    write_table(recording, recording_path)
    return model_path, recording_path


def test_spot_writes_redirected_csv_as_utf8_under_windows_code_page(spot_arguments, tmp_path):
    command = [sys.executable, "-m", "actionlet", "spot", *spot_arguments, "--csv"]
    csv_bytes = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    (tmp_path / "labels.csv").write_bytes(csv_bytes)
    assert len(load_dataset(tmp_path)) == 2


def test_spot_writes_loadable_manifest_on_another_drive(run_cli, spot_arguments, tmp_path, monkeypatch):
    def raise_cross_drive_error(*paths):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", raise_cross_drive_error)
        run_cli("spot", *spot_arguments, "-o", tmp_path / "labels.csv")
    assert len(load_dataset(tmp_path)) == 2


def test_make_app_overrides_javascript_mime_type_from_windows_registry(tmp_path):
    from actionlet.io.options import ReadOptions
    from actionlet.studio.server import make_app
    from actionlet.studio.workspace import Workspace

    mimetypes.add_type("text/plain", ".js")
    make_app(Workspace(tmp_path, ReadOptions()), 0)
    assert mimetypes.guess_type("app.js")[0] == "text/javascript"


def test_compile_kernel_works_without_writable_cache_directory(monkeypatch):
    from actionlet.features.jit import compile_kernel

    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert compile_kernel(lambda x: x + 1)(1) == 2


def test_main_exits_silently_on_keyboard_interrupt_during_imports():
    script = """
import sys
class InterruptingFinder:
    def find_spec(name, *arguments):
        if name == "cyclopts":
            raise KeyboardInterrupt
sys.meta_path.insert(0, InterruptingFinder)
import actionlet.__main__
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert result.returncode == 130
    assert result.stderr == b""


def test_select_device_uses_mps_without_cuda(monkeypatch):
    torch = pytest.importorskip("torch")
    from actionlet.methods.daal.training import select_device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "empty", lambda size, device: SimpleNamespace(device=torch.device(device)))
    assert select_device("auto").type == "mps"
