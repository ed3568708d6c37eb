"""Photographs, masks and crop geometry. No torch."""
