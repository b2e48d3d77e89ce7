"""The id of the topic that each stored offset counts in. Offsets from before get theirs when they are next stored."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("offsets", sa.Column("topic_id", sa.Text))
    op.add_column("profile_watches", sa.Column("topic_id", sa.Text))
