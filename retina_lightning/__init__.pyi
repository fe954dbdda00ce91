__version__: str
from .errors import InputError as InputError
from .errors import UserError as UserError
from .imaging.measurements import measure_vessels as measure_vessels
from .inference.preparation import Preparation as Preparation
from .reports.comparison import compare as compare
from .workflows.exporting import export as export
from .workflows.measuring import measure as measure
from .workflows.models import load_model as load_model
from .workflows.prediction import predict as predict
from .workflows.testing import evaluate as evaluate
from .workflows.training import fit as fit
