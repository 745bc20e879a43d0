"""What users' own programs and parameter files name: the pose reader, and the recommended chirp profiles."""
