from . import concrete as concrete
from . import learning as learning
from . import loading as loading
from . import porous as porous
