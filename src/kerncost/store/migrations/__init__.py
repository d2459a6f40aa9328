"""Alembic's migrations, which bring a store of any earlier format up to date."""
