"""The pages that people use, and the socket that keeps them current."""
