"""Statistics of a site's exact rows by cluster, and the guards that make them fit to release."""
