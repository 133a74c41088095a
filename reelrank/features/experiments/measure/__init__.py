"""What impressions and watches show: errors, latency, hit rates and their intervals."""
