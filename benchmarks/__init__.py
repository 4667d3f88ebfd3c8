"""Measurements on real libraries."""
