"""Conversion from a file's conventions (joint order, channels, axes and units) to the canonical ones of `Clip`."""
