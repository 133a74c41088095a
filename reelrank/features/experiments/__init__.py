"""Whether recommendations work in production: impressions, hit rate, A/B tests and canaries."""
