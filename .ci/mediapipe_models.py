"""Build MediaPipe's two model bundles, for tests on a machine that can reach PyPI but not Google's storage.

Usage: python .ci/mediapipe_models.py OUTPUT_DIRECTORY. It writes pose.task and hand.task to that directory.
"""

import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import MagicMock

# 0.10.14 is the last release whose wheel contains the networks. The wheel is only unzipped, so its platform and
# Python version need not match this machine's.
PIP_DOWNLOAD_ARGUMENTS = (
    "mediapipe==0.10.14 --no-deps --only-binary :all: --python-version 3.12 --platform manylinux2014_x86_64"
)
# For each file of each bundle: its path in the wheel, and the mean and standard deviation that normalise its input.
NETWORKS_BY_BUNDLE = {
    "pose": {
        "pose_detector.tflite": ("pose_detection/pose_detection.tflite", 127.5, 127.5),
        "pose_landmarks_detector.tflite": ("pose_landmark/pose_landmark_full.tflite", 0, 255),
    },
    "hand": {
        "hand_detector.tflite": ("palm_detection/palm_detection_full.tflite", 0, 255),
        "hand_landmarks_detector.tflite": ("hand_landmark/hand_landmark_full.tflite", 0, 255),
    },
}


def add_normalization_metadata(network_bytes, pixel_mean, pixel_std):
    """Add the normalisation of the input image to a network's metadata.

    Parameters
    ----------
    network_bytes
        The contents of a TFLite file.
    pixel_mean, pixel_std
        The values that are subtracted from each pixel, and by which it is then divided.

    Returns
    -------
    bytes
        The TFLite file with the metadata.
    """
    # MediaPipe's metadata writer imports extension modules that its wheel lacks. It needs only a version number from
    # them, so a mock replaces them.
    extension_mock = MagicMock()
    extension_mock._pywrap_metadata_version.GetMinimumMetadataParserVersion.return_value = "1.0.0"
    sys.modules["mediapipe.tasks.cc.metadata.python"] = extension_mock
    sys.modules["mediapipe.tasks.python.metadata.flatbuffers_lib"] = extension_mock
    from mediapipe.tasks.python.metadata.metadata_writers.metadata_writer import MetadataWriter

    writer = MetadataWriter(bytearray(network_bytes)).add_image_input([pixel_mean], [pixel_std])
    return bytes(writer.populate()[0])


output_directory = Path(sys.argv[1])
pip_command = [sys.executable, "-m", "pip", "download", "-q", "-d", output_directory]
subprocess.run([*pip_command, *PIP_DOWNLOAD_ARGUMENTS.split()], check=True)
with zipfile.ZipFile(next(output_directory.glob("mediapipe-*.whl"))) as wheel:
    for bundle_name, networks in NETWORKS_BY_BUNDLE.items():
        with zipfile.ZipFile(output_directory / f"{bundle_name}.task", "w") as bundle:
            for file_name, (path_in_wheel, pixel_mean, pixel_std) in networks.items():
                network_bytes = wheel.read(f"mediapipe/modules/{path_in_wheel}")
                bundle.writestr(file_name, add_normalization_metadata(network_bytes, pixel_mean, pixel_std))
