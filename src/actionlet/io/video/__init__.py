"""Pose estimation on colour video and webcams with MediaPipe."""
