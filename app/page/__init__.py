"""The files of the page at `/`: plain JavaScript modules, served as they stand."""
