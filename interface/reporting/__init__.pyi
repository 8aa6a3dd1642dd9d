from . import flow as flow
from . import learning as learning
from . import scaling as scaling
from . import scans as scans
from . import spreadsheet as spreadsheet
from . import stiffness as stiffness
from . import upscaling as upscaling
from . import volumes as volumes
