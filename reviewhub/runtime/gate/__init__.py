"""Decides whether a call may start. It stores nothing and runs no tool."""
