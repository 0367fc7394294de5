"""Training a fitted model again, on its stored training clips and further clips."""
