"""Readers, each from a folder to a `Dataset`. A public data set's file describes its layout. No torch."""
