"""Kafka, HBase and HiveServer2 on this machine, from Maven jars."""
