"""The mart's tables, a module for each role. A change to one needs a migration."""

import importlib
import pkgutil

from sqlalchemy import MetaData

metadata = MetaData()


def declared() -> MetaData:
    """With every role's tables, whichever this process has used."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
