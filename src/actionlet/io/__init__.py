"""File readers.

A skeleton reader parses its file into one `RawTrack` per person: joint positions in the file's own axes and units.
The `conventions` package converts each `RawTrack` to a `Clip`.
`registry` selects the reader for a path.
"""
