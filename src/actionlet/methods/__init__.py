"""The classification methods, one package each, and their registry.

- `recognizer`: the default method, `Recognizer`.
- `ensemble`: `ActionletEnsemble` and its baseline `FourierSVM` (Wang et al. 2012).
- `daal`: `DAAL`, convolutional networks with attribute learning (Zhang et al.).
- `registry`: the lookup from a method's name to its estimator class.

The three method packages do not import each other. Each one supplies its steps to `actionlet.pipeline`.
"""
