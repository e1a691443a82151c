"""In-line holography: from fringes to amplitude and phase."""
