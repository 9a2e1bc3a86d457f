"""Fuzz targets, one module an area."""
