"""What is stored of a thread, and the interface to whoever stores it."""
