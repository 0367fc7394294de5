"""Readers for motion capture formats: skeletal animation (BVH, Acclaim, MVNX) and optical markers (C3D, TRC)."""
