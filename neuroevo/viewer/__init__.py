"""Shows subjects in a browser: live from a local server, or from one offline file."""
