"""Mining Actionlet Ensemble for Action Recognition with Depth Cameras (Wang, Liu, Wu and Yuan, CVPR 2012).

An actionlet is a set of joints whose features are used together. The paper's sections are implemented in these
modules:

- Section 3.1, pairwise joint positions: `actionlet.features.normalization` and `actionlet.features.pairwise`.
- Section 3.2, Local Occupancy Patterns: `occupancy`, which applies `actionlet.features.occupancy` to each clip.
- Section 3.3, the Fourier Temporal Pyramid: `encoder`, which applies `actionlet.features.fourier` to both features.
- Section 4.1 and Algorithm 1, mining: `mining`, on the per-joint class probabilities of `coupling`.
- Section 4.2, multiple kernel learning: `mkl`, with the solvers in `svm` and `simplex`. The actionlets' kernels and
  the fitted classifier are in `kernels`.
- Section 5, the method and its baseline in Table 2: `estimators`.

docs/actionlet-ensemble.md lists the departures from the paper.
"""
