"""The Spark session, and the tables of hql/ in it and in the metastore."""
