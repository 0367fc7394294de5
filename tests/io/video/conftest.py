import pytest

from actionlet import Recognizer, load_clip

# Each file stem is subject_label_repetition. The label "adl" means activities of daily living, without a fall.
TRAINING_VIDEO_STEMS = ["s1_fall_13", "s3_fall_01", "s4_fall_01", "s1_adl_10", "s3_adl_07", "s4_adl_19"]


@pytest.fixture(scope="module")
def fall_recognizer(public_data_directory):
    """Fit a recogniser on three videos of falls and three of other activities."""
    clips = [load_clip(public_data_directory / f"videos/falls/{stem}.mp4") for stem in TRAINING_VIDEO_STEMS]
    labels = [stem.split("_")[1] for stem in TRAINING_VIDEO_STEMS]
    return Recognizer().fit(clips, labels)
