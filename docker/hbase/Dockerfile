# Standalone HBase and its Thrift gateway. Apache publishes no image of its own.
FROM eclipse-temurin:17-jre

ARG VERSION=2.6.4
ADD https://archive.apache.org/dist/hbase/${VERSION}/hbase-${VERSION}-hadoop3-bin.tar.gz /tmp/hbase.tar.gz
RUN mkdir /opt/hbase \
    && tar --extract --file /tmp/hbase.tar.gz --strip-components 1 --directory /opt/hbase \
    && rm /tmp/hbase.tar.gz \
    && useradd --create-home hbase \
    && install --directory --owner hbase /data
COPY hbase-site.xml /opt/hbase/conf/
COPY start /opt/hbase/

USER hbase
VOLUME /data
ENV PATH=/opt/hbase/bin:$PATH
CMD ["/opt/hbase/start"]
