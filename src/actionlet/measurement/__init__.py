"""Per-repetition measurement of joint angles, timing, symmetry, smoothness and form."""
