from . import folder as folder
from . import locations as locations
from . import provenance as provenance
from . import views as views
