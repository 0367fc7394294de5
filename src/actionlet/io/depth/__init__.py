"""Readers for depth video, in the formats of depth cameras and their recording tools."""
