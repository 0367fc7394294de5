"""The installed MediaPipe must not contain a usage-logging client.

A client in MediaPipe's native libraries would not use Python's `socket` module, so mocking that module cannot detect
it. The test instead searches the library files for `LOGGING_CLIENT_SYMBOLS`.
"""

from importlib.metadata import files

# Lowercase substrings of the class names of the usage-logging clients that MediaPipe 0.10.35 and 1.x contain: an HTTP
# client on Linux, and a client for Clearcut (Google's logging service) on Windows and macOS.
LOGGING_CLIENT_SYMBOLS = (b"httploggingclient", b"clearcut")
NATIVE_LIBRARY_SUFFIXES = {".so", ".dylib", ".dll", ".pyd"}


def test_mediapipe_native_libraries_contain_no_logging_client():
    library_paths = [
        path for path in files("mediapipe") if NATIVE_LIBRARY_SUFFIXES.intersection(path.suffixes)
    ]
    assert library_paths
    for library_path in library_paths:
        content = library_path.read_binary().lower()
        matched_symbols = [symbol for symbol in LOGGING_CLIENT_SYMBOLS if symbol in content]
        assert matched_symbols == [], f"{library_path} contains a usage-logging client"
