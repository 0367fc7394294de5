"""Action spotting: detection of events in untrimmed recordings and live feeds.

Offline and online spotting run the same steps: compute class probabilities for each frame (`scorers`), group the frames
into segments of one action (`decoder`), and give each segment a final label and probability, which makes it an event
(`rescoring`).
"""
