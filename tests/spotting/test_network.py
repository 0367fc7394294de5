import numpy as np
from scipy.optimize import approx_fprime
from scipy.special import log_softmax

from actionlet.spotting.network import compute_loss_gradients


def test_compute_loss_gradients_matches_finite_differences():
    rng = np.random.default_rng(0)
    # The network has 4 inputs, 5 hidden units, and 2 heads of 3 classes. The batch has 9 rows.
    parameters = [rng.normal(size=shape) for shape in ((4, 5), 5, (5, 6), 6)]
    features = rng.normal(size=(9, 4))
    targets = rng.dirichlet([1] * 3, (9, 2))
    dropout_mask = rng.random((9, 5))

    def compute_loss(flat_values, parameter_index):
        """Return the loss with the parameter at `parameter_index` replaced by `flat_values`."""
        modified_parameters = list(parameters)
        modified_parameters[parameter_index] = flat_values.reshape(parameters[parameter_index].shape)
        hidden_weights, hidden_biases, output_weights, output_biases = modified_parameters
        activations = np.maximum(features @ hidden_weights + hidden_biases, 0) * dropout_mask
        logits = activations @ output_weights + output_biases
        return -(targets * log_softmax(logits.reshape(9, 2, 3), axis=2)).sum() / 9

    gradients = compute_loss_gradients(parameters, features, targets, dropout_mask)
    for parameter_index, gradient in enumerate(gradients):
        expected_gradient = approx_fprime(
            parameters[parameter_index].ravel(), compute_loss, 1e-7, parameter_index
        )
        np.testing.assert_allclose(gradient.ravel(), expected_gradient, atol=1e-4)
