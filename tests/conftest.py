"""Fixtures for every test. Those of one area live in that area's conftest."""
