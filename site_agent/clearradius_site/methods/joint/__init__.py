"""The default method: sites multiply their evidence."""
