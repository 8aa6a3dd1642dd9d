from . import batch as batch
from . import request as request
