<?xml version="1.0"?>
<configuration>
  <property><name>hbase.cluster.distributed</name><value>false</value></property>
  <property><name>hbase.tmp.dir</name><value>/data</value></property>
  <property><name>hbase.unsafe.stream.capability.enforce</name><value>false</value></property>
  <property><name>hbase.wal.provider</name><value>filesystem</value></property>
  <!-- A busy or sleeping machine outlasts the default of 10 s, and HBase then aborts. -->
  <property><name>zookeeper.session.timeout.localHBaseCluster</name><value>86400000</value></property>
  <property><name>hbase.zookeeper.property.maxSessionTimeout</name><value>86400000</value></property>
</configuration>
