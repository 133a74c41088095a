"""How the log's events change a generation: in steps, shard by shard."""
