from .attributes.learner import AttributeLearner
from .attributes.reader import load_attributes
from .attributes.table import AttributeTable
from .core.camera import Camera
from .core.clip import Clip
from .core.depth import DepthVideo
from .core.errors import InputError
from .core.skeleton import Skeleton
from .datasets.dataset import Dataset
from .datasets.loading import load_dataset
from .datasets.splits import make_splits
from .estimator.attribute_classifier import DescribedClassifier
from .estimator.base import ClipClassifier
from .estimator.prediction import Prediction
from .evaluation.cross_validation import evaluate
from .evaluation.results import Evaluation
from .evaluation.unseen_classes import zero_shot
from .explanation.ablation import explain
from .explanation.result import Explanation
from .extension.training import extend_model
from .io.options import ReadFlags
from .io.pose.pyskl import clip_from_pyskl
from .io.registry import load_clip
from .measurement.analysis import Measurement, measure
from .measurement.form import Form
from .measurement.repetitions import Repetition
from .methods.daal.estimator import DAAL
from .methods.daal.occlusion import attribute_maps
from .methods.ensemble.estimators import ActionletEnsemble, FourierSVM
from .methods.recognizer.estimator import Recognizer
from .report.pages import write_explanation, write_report
from .serialization.container import load_model, save_model
from .spotting.evaluation import evaluate_spotting
from .spotting.events import Event, Frame
from .spotting.offline import spot, spot_frames
from .spotting.online import Spotter

__version__: str

__all__ = [
    "DAAL",
    "ActionletEnsemble",
    "AttributeLearner",
    "AttributeTable",
    "Camera",
    "Clip",
    "ClipClassifier",
    "Dataset",
    "DepthVideo",
    "DescribedClassifier",
    "Evaluation",
    "Event",
    "Explanation",
    "Form",
    "FourierSVM",
    "Frame",
    "InputError",
    "Measurement",
    "Prediction",
    "ReadFlags",
    "Recognizer",
    "Repetition",
    "Skeleton",
    "Spotter",
    "attribute_maps",
    "clip_from_pyskl",
    "evaluate",
    "evaluate_spotting",
    "explain",
    "extend_model",
    "load_attributes",
    "load_clip",
    "load_dataset",
    "load_model",
    "make_splits",
    "measure",
    "save_model",
    "spot",
    "spot_frames",
    "write_explanation",
    "write_report",
    "zero_shot",
]
