"""The mart's tables, a module for each role. A change to one needs a migration."""

from sqlalchemy import MetaData

metadata = MetaData()
