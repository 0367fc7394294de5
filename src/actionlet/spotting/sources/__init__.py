"""Live input sources for online spotting: JSON lines and cameras."""
