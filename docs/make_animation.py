"""Render the README's animation, live.gif, from the output of `actionlet demo`.

Usage: python docs/make_animation.py actionlet-demo
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import actionlet

IMAGE_SIZE_PIXELS = (560, 260)
# The projection from x, y and z to image coordinates. The view is from the front, and slightly to one side.
PROJECTION_PIXELS_PER_METER = np.array([[-90, 0], [0, -110], [60, 0]])
# The image coordinates of the recording's mean joint position.
SKELETON_CENTER_PIXELS = (140, 135)
# The left edge of the label, the progress bar and the event counts.
PANEL_LEFT_PIXELS = 300
PROGRESS_BAR_WIDTH_PIXELS = 220
PALETTE_COLOR_COUNT = 12
BACKGROUND_COLOR = "#141b24"
FOREGROUND_COLOR = "#d5dde7"
BONE_COLOR_BY_SIDE = {"left": "#4dabf7", "right": "#51cf66"}
PROGRESS_TRACK_COLOR = "#2a3645"
PROGRESS_FILL_COLOR = "#4dabf7"


def _draw_skeleton(canvas, skeleton, centered_pose):
    """Draw the bones of `centered_pose`, shape (n_joints, 3), coloured by side of the body."""
    points_2d = centered_pose @ PROJECTION_PIXELS_PER_METER + SKELETON_CENTER_PIXELS
    for parent_index, child_index in skeleton.edges:
        side = skeleton.joints[child_index].split("_")[0]
        color = BONE_COLOR_BY_SIDE.get(side, FOREGROUND_COLOR)
        canvas.line(points_2d[[parent_index, child_index]].ravel().tolist(), color, width=4)


def _draw_status_panel(canvas, frame, event_counts):
    """Draw the label and the progress of the spotter's `frame`, and the number of events of each class so far."""
    canvas.text((PANEL_LEFT_PIXELS, 40), frame.label or "...", "white", ImageFont.load_default(32))
    for fraction, color in ((1, PROGRESS_TRACK_COLOR), (frame.progress, PROGRESS_FILL_COLOR)):
        right_edge = PANEL_LEFT_PIXELS + PROGRESS_BAR_WIDTH_PIXELS * fraction
        canvas.rectangle((PANEL_LEFT_PIXELS, 88, right_edge, 98), color)
    counts_text = "\n".join(f"{label}: {event_count}" for label, event_count in event_counts.items())
    canvas.text((PANEL_LEFT_PIXELS, 120), counts_text, FOREGROUND_COLOR, ImageFont.load_default(20))


demo_directory = Path(sys.argv[1])
clip = actionlet.load_clip(demo_directory / "session.csv")
spotter = actionlet.Spotter(actionlet.load_model(demo_directory / "demo.actionlet"))
mean_position = np.nanmean(clip.positions, axis=(0, 1))
event_counts = Counter()
images = []
for timestamp, pose in zip(clip.times, clip.positions, strict=True):
    event_counts.update(event.label for event in spotter.push(timestamp, pose))
    image = Image.new("RGB", IMAGE_SIZE_PIXELS, BACKGROUND_COLOR)
    canvas = ImageDraw.Draw(image)
    _draw_skeleton(canvas, clip.skeleton, pose - mean_position)
    _draw_status_panel(canvas, spotter.frame(), event_counts)
    images.append(image.quantize(PALETTE_COLOR_COUNT))
images[0].save(
    Path(__file__).with_name("live.gif"),
    save_all=True,
    append_images=images[1:],
    duration=1000 / clip.fps,
    loop=0,
)
