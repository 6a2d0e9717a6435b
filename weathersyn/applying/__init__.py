"""Weather on a photo, a folder or a video, with no dataset around it."""
