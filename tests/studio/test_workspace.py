from actionlet.io.options import ReadOptions
from actionlet.studio.workspace import Workspace


def test_format_message_uses_relative_paths_and_flags(tmp_path):
    workspace = Workspace(tmp_path, ReadOptions())
    message = f'{workspace.directory}/a.csv: pass `up="-y"` or `image_size`.'
    assert workspace.format_message(message) == "a.csv: pass --up -y or --image-size."
