"""The result of a job, and the files that present it."""
