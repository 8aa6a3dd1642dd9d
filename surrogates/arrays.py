"""An array type for records that are saved as JSON."""

from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, PlainValidator

Array = Annotated[np.ndarray, PlainValidator(np.asarray), PlainSerializer(np.ndarray.tolist)]
