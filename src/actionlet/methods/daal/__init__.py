"""DAAL: Deep Activation-based Attribute Learning for Action Recognition in Depth Videos (Zhang, Tian, Guo, Liu).

The paper's sections are implemented in these modules:

- Section 3, the networks and their activations: `networks`, `training` (with `checkpoints`) and `encoder`.
- Section 4.1, the relations between attributes: `actionlet.attributes.table`.
- Section 4.2, joint attribute learning: `actionlet.attributes.learner`, which `estimator` applies to the activations.
- Section 5.2, zero-shot recognition: `actionlet.attributes.zero_shot`.
- Section 5.3, recognition from activations and attributes: `estimator`.
- Section 5.4, occlusion maps: `occlusion`.
- Appendix A.1, the input representations and the network sizes: `inputs` and `presets`.
- Appendix A.2, the attribute tables: the files in `actionlet/attributes/published`.

Only `networks`, `training` and `checkpoints` import torch, so the other modules load without it.
docs/daal.md lists the departures from the paper.
"""
