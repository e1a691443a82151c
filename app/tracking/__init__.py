"""From a movie to tracks in three dimensions."""
