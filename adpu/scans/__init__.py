"""Find scans in a folder and read them."""
