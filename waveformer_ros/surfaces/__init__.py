"""From the image to sheets, objects and candidate surfaces."""
