"""The steps that map clips to class scores, which all methods share.

1. Preprocess: convert clips of any length to arrays of a fixed shape (`preprocessing`).
2. Encode: convert each joint set, or each depth view, to blocks of features.
3. Select: choose the joint sets to use.
4. Weight: assign a weight to each block.
5. Classify: fit a decision function on the weighted blocks (`linear_classifier`).

A method supplies steps 2 to 5 for each modality as `steps.PipelineSteps`. `fitting` runs them, fuses the modalities,
and fits the calibration and the novelty limits. The result is a `model.Model`.
"""
