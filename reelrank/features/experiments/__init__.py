"""Whether recommendations work in production: served lists, hit rate, A/B tests and canaries."""
