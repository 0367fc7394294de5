from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
from studio_driver import RECORDING_NAMES, run_studio, send_request

from actionlet import load_dataset


def test_two_servers_apply_concurrent_changes_and_reject_stale_ones(studio_directory):
    segments = [
        {"path": "2.csv", "label": f"n{index}", "start": index / 4, "end": index / 4 + 1}
        for index in range(20)
    ]
    with (
        run_studio(studio_directory) as first_url,
        run_studio(studio_directory) as second_url,
        ThreadPoolExecutor(8) as executor,
    ):

        def insert_segment(index):
            studio_url = second_url if index % 2 else first_url
            send_request(studio_url, "/api/changes", [{"after": segments[index]}])

        list(executor.map(insert_segment, range(len(segments))))
        relabeling = {"before": segments[0], "after": segments[0] | {"label": "new"}}
        send_request(first_url, "/api/changes", [relabeling])
        # `segments[0]` was relabelled above, so it matches no manifest row and its deletion fails. A request is atomic,
        # so the valid deletion of `segments[1]` in the same request must not be applied either.
        deletions = [{"before": segments[1]}, {"before": segments[0]}]
        assert "changed elsewhere" in send_request(second_url, "/api/changes", deletions)["error"]
    assert set(load_dataset(studio_directory).labels) == {"new", *(f"n{index}" for index in range(1, 20))}


def test_server_listens_on_loopback_and_rejects_cross_origin_headers(studio_directory):
    with run_studio(studio_directory) as studio_url:
        assert studio_url.startswith("http://127.0.0.1:")
        for headers in (
            {"Host": "studio.example"},
            {"Origin": "http://studio.example"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert send_request(studio_url, "/api/state", **headers) == 403


def test_server_rejects_paths_outside_its_directory(studio_directory):
    external_path = studio_directory.parent / "external.csv"
    external_path.write_text((studio_directory / "2.csv").read_text())
    (studio_directory / "link.csv").symlink_to(external_path)
    (studio_directory / "labels.csv").write_text("path,label\n../external.csv,a\n")
    with run_studio(studio_directory) as studio_url:
        assert send_request(studio_url, "/api/state")["recordingPaths"] == list(RECORDING_NAMES)
        for path in ("../external.csv", str(external_path), "link.csv"):
            response = send_request(studio_url, f"/api/recording?path={quote(path)}")
            assert "not a recording in this directory" in response["error"]
            insertion = {"after": {"path": path, "label": "a"}}
            assert "error" in send_request(studio_url, "/api/changes", [insertion])
        assert "outside this directory" in send_request(studio_url, "/api/train", {})["error"]
        assert send_request(studio_url, "/shared/../pages.py") == 404


def test_server_names_flags_in_clip_notes_and_errors(tmp_path):
    # No built-in skeleton has 7 joints, so loading either file gives a message that suggests --skeleton. For
    # readable.npy, the message is a note. For ambiguous.npy, whose joint and coordinate axes are merged, it is an
    # error.
    positions = np.random.default_rng(0).normal(size=(40, 7, 3))
    np.save(tmp_path / "readable.npy", positions)
    np.save(tmp_path / "ambiguous.npy", positions.reshape(40, 21))
    with run_studio(tmp_path) as studio_url:
        notes = send_request(studio_url, "/api/recording?path=readable.npy")["notes"]
        error_message = send_request(studio_url, "/api/recording?path=ambiguous.npy")["error"]
    assert "--skeleton" in " ".join(notes)
    assert "--skeleton" in error_message
