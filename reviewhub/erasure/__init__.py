"""Erasing threads or a text from everywhere that the hub keeps them."""
