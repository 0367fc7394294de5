"""A local web application for annotating actions in recordings. It stores annotations in the directory's manifest."""
