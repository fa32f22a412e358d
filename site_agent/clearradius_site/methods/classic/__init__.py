"""The published method: collaborative fuzzy c-means with the clear radius."""
