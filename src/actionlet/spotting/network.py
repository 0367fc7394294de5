"""A network with one hidden layer and several softmax heads, trained by Adam (Kingma and Ba 2015).

The network is implemented in NumPy because a spotter must train in about a second and run without torch. scikit-learn's
`MLPClassifier` supports neither soft targets, multiple heads nor dropout.
"""

import numpy as np
from msgspec import field
from scipy.special import softmax

from actionlet.core import Array, Record
from actionlet.spotting.frame_features import FrameEncoder

# Doubling `HIDDEN_UNIT_COUNT`, `EPOCH_COUNT` or `LEARNING_RATE` affects the spotting accuracy less than changing the
# random seed does.
HIDDEN_UNIT_COUNT = 128
EPOCH_COUNT = 6
LEARNING_RATE = 2.5e-3
# Number of frames per gradient step.
BATCH_SIZE = 160
# Dropout applies to the inputs and hidden units, because the network quickly overfits the frames of a few subjects.
DROPOUT_RATE = 0.3
# Fraction of each target that is spread uniformly over all classes, because annotated boundaries are uncertain.
LABEL_SMOOTHING = 0.05
# Decay rate of Adam's first moment (beta 1), at its standard value.
_FIRST_MOMENT_DECAY = 0.9
# Decay rate of Adam's second moment (beta 2), below the standard 0.999 because a fit has only a few hundred steps.
_SECOND_MOMENT_DECAY = 0.98
# Number of steps over which the learning rate rises linearly to `LEARNING_RATE`.
_WARMUP_STEP_COUNT = 20


class MLP(Record, frozen=True, eq=False):
    """A multilayer perceptron whose outputs are `head_count` consecutive groups of class logits."""

    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    output_biases: Array
    head_count: int = field(name="heads")

    def predict_proba(self, features: Array) -> Array:
        """Return the class probabilities, shape (n_rows, n_heads, n_classes)."""
        activations = np.maximum(features @ self.hidden_weights + self.hidden_biases, 0)
        return _apply_softmax_per_head(
            activations @ self.output_weights + self.output_biases, self.head_count
        )


def fit_mlp(features: Array, targets: Array, rng: np.random.Generator) -> MLP:
    """Fit an MLP to the probabilities `targets`, shape (n_rows, n_heads, n_classes).

    `features` is standardised in place to save memory.
    """
    row_count, feature_count = features.shape
    _, head_count, class_count = targets.shape
    feature_means = features.mean(axis=0)
    features -= feature_means
    feature_scale = np.float32(1 / np.sqrt(np.vecdot(features, features).mean() / feature_count + 1e-12))
    features *= feature_scale
    targets = targets * np.float32(1 - LABEL_SMOOTHING) + np.float32(LABEL_SMOOTHING / class_count)
    parameters = [
        rng.standard_normal((feature_count, HIDDEN_UNIT_COUNT), np.float32)
        * np.float32(0.5 / np.sqrt(feature_count)),
        np.zeros(HIDDEN_UNIT_COUNT, np.float32),
        rng.standard_normal((HIDDEN_UNIT_COUNT, head_count * class_count), np.float32) * np.float32(0.01),
        np.zeros(head_count * class_count, np.float32),
    ]
    first_moments = [np.zeros_like(parameter) for parameter in parameters]
    second_moments = [np.zeros_like(parameter) for parameter in parameters]
    # Adam normally keeps one second moment (running mean of the squared gradient) for each weight. The input features
    # have similar scales, so the gradients of the hidden weights do too, and one scalar second moment serves all of
    # those weights. Sharing it halves the time per step.
    second_moments[0] = np.zeros((), np.float32)
    # Drawing a new dropout mask takes longer than a gradient step, so `mask_pool` is drawn once, and each step uses
    # `BATCH_SIZE` consecutive rows of it from a random offset.
    mask_shape = (2 * BATCH_SIZE, feature_count + HIDDEN_UNIT_COUNT)
    mask_pool = (rng.random(mask_shape) > DROPOUT_RATE) / np.float32(1 - DROPOUT_RATE)
    shuffled_rows = np.concatenate([rng.permutation(row_count) for _ in range(EPOCH_COUNT)])
    batches = shuffled_rows[: len(shuffled_rows) // BATCH_SIZE * BATCH_SIZE].reshape(-1, BATCH_SIZE)
    for step, batch_rows in enumerate(batches, 1):
        dropout_mask = mask_pool[rng.integers(BATCH_SIZE) :][:BATCH_SIZE]
        gradients = compute_loss_gradients(
            parameters,
            features[batch_rows] * dropout_mask[:, :feature_count],
            targets[batch_rows],
            dropout_mask[:, feature_count:],
        )
        learning_rate = LEARNING_RATE * min(1, step / _WARMUP_STEP_COUNT, 2 * (1 - step / len(batches)))
        for parameter, first_moment, second_moment, gradient in zip(
            parameters, first_moments, second_moments, gradients, strict=True
        ):
            squared_gradient = (
                gradient**2 if second_moment.ndim else np.vdot(gradient, gradient) / gradient.size
            )
            second_moment += (1 - _SECOND_MOMENT_DECAY) * (squared_gradient - second_moment)
            first_moment *= _FIRST_MOMENT_DECAY
            first_moment += gradient
            # The biases and output weights (`second_moment.ndim > 0`) take 3 times the step of the hidden weights.
            step_size = learning_rate * (1 - _FIRST_MOMENT_DECAY) * (3 if second_moment.ndim else 1)
            rms_gradient = np.sqrt(second_moment / (1 - _SECOND_MOMENT_DECAY**step))
            parameter -= first_moment * (step_size / (rms_gradient + 1e-8))
    # The network was trained on `(features - feature_means) * feature_scale`. That transform is folded into the hidden
    # weights and biases, so the returned `MLP` takes features that are not standardised.
    hidden_weights = parameters[0] * feature_scale
    hidden_biases = parameters[1] - feature_means @ hidden_weights
    return MLP(hidden_weights, hidden_biases, parameters[2], parameters[3], head_count)


def compute_loss_gradients(
    parameters: list[Array], features: Array, targets: Array, dropout_mask: Array
) -> list[Array]:
    """Return the gradients of the cross-entropy, summed over heads and averaged over rows.

    `parameters` are in the order of the fields of `MLP`. `dropout_mask` multiplies the hidden activations.
    """
    hidden_weights, hidden_biases, output_weights, output_biases = parameters
    activations = features @ hidden_weights + hidden_biases
    activation_gradient_mask = (activations > 0) * dropout_mask
    activations *= activation_gradient_mask
    probabilities = _apply_softmax_per_head(activations @ output_weights + output_biases, targets.shape[1])
    output_errors = (probabilities - targets).reshape(len(targets), -1) / len(targets)
    hidden_errors = (output_errors @ output_weights.T) * activation_gradient_mask
    return [
        features.T @ hidden_errors,
        hidden_errors.sum(axis=0),
        activations.T @ output_errors,
        output_errors.sum(axis=0),
    ]


def _apply_softmax_per_head(logits: Array, head_count: int) -> Array:
    """Convert `logits` to probabilities of shape (n_rows, n_heads, n_classes)."""
    return softmax(logits.reshape(len(logits), head_count, -1), axis=2)


class FrameClassifier(Record, frozen=True, eq=False):
    """An encoder and a network that predict the state of each frame for `SegmentDecoder`.

    The network has one softmax head for each entry of `lags`, which predicts the frame that many frames before the
    current frame. The states are grouped into chains: a chain has one state for each consecutive part of an action.

    Chain 0 is background. Chain i is the class `chain_classes[i]` and has `phase_counts[i]` states. That count is 1 for
    a static class (a sustained pose). `priors` is the fraction of the training frames in each state.
    """

    encoder: FrameEncoder = field(name="coder")
    lags: tuple[int, ...]
    chain_classes: Array = field(name="classes")
    phase_counts: Array = field(name="phases")
    priors: Array
    network: MLP
