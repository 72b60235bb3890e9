"""Django's two database backends, with a pool for web processes. PostgreSQL's also suits PgBouncer."""
