from . import electrodes as electrodes
from . import selection as selection
from . import solids as solids
