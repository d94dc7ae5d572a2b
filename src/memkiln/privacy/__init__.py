"""What keeps secrets, planted instructions and recalled text out of memory."""
