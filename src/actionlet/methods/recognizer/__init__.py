"""The default recogniser: ridge regression on random features of joint sets and of depth views.

It has no paper. docs/recognizer.md describes its steps, which these modules implement:

1. Preprocess: `depth_histograms` reduces a depth video to edge histograms, and `actionlet.features.filtering`
   cleans and resamples the joint tracks.
2. Select: `estimator.select_anatomical_sets` takes the joint sets from the skeleton.
3. Encode: `joint_encoder` and `depth_encoder` compute blocks of features, without using labels.
4. Weight: `weighting` weights each block of joint features by its intraclass correlation.
5. Classify: `estimator` fits one `actionlet.pipeline.linear_classifier` for each modality.
6. Prune: `joint_encoder` selects the codes on which the skeleton's classifier is fitted again.

Each encoder is a record of its settings, so a saved model does not depend on the current defaults.
"""
