"""What people read after a job: result files, statistics and the report."""
