"""The driver's side of a crawl: what to fetch next, and what came of it."""
