"""`zoo compare`: from run folders to leaderboards, as text, a table and a page."""
