"""Where units run: Celery workers, or the local slots of the embedded mode."""
