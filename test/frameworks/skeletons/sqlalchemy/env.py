from alembic import context
from app import engine
from models import Base

with engine.begin() as connection:
    context.configure(connection, target_metadata=Base.metadata, compare_server_default=True)
    context.run_migrations()
