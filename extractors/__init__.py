"""From a transcript to grounded observations."""
