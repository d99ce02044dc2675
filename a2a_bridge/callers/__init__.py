"""Who is calling. It knows no network library."""
