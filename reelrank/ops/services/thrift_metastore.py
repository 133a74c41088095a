"""Hive's metastore service, from the jars that Spark ships. Its own `main` would listen on every address.

spark-submit runs this file, with the port as its argument.
"""

import sys

from pyspark.java_gateway import launch_gateway

if __name__ == "__main__":
    jvm = launch_gateway().jvm  # type: ignore[no-untyped-call]  # under spark-submit it joins the running JVM
    hive, thrift, spark = jvm.org.apache.hadoop.hive, jvm.org.apache.thrift, jvm.org.apache.spark
    hadoop = spark.deploy.SparkHadoopUtil.get().newConfiguration(spark.SparkConf())
    conf = hive.conf.HiveConf(hadoop, hadoop.getClass())
    handler = hive.metastore.RetryingHMSHandler.getProxy(
        conf, getattr(hive.metastore, "HiveMetaStore$HMSHandler")("reelrank", conf, False), False
    )
    listener = thrift.transport.TServerSocket(jvm.java.net.InetSocketAddress("127.0.0.1", int(sys.argv[1])))
    arguments = thrift.server.TThreadPoolServer.Args(listener).processor(hive.metastore.TSetIpAddressProcessor(handler))
    thrift.server.TThreadPoolServer(arguments).serve()
