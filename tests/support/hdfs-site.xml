<!-- What every HDFS of the tests has. hdfs.rs fills in the words in braces, and adds the rest. -->
<configuration>
  <property name="hadoop.tmp.dir" value="{dir}/data"/>
  <property name="dfs.replication" value="1"/>
  <!-- Small, so that a file of a few megabytes has several blocks. -->
  <property name="dfs.blocksize" value="4194304"/>
  <property name="dfs.heartbeat.interval" value="1"/>
  <property name="dfs.namenode.safemode.extension" value="0"/>
  <property name="dfs.namenode.safemode.min.datanodes" value="1"/>
  <property name="dfs.namenode.redundancy.considerLoad" value="false"/>
  <property name="dfs.datanode.hostname" value="localhost"/>
  <property name="dfs.datanode.address" value="localhost:0"/>
  <property name="dfs.datanode.http.address" value="localhost:0"/>
  <property name="dfs.datanode.ipc.address" value="localhost:0"/>
  <property name="dfs.ha.tail-edits.period" value="1"/>
  <property name="ipc.client.connect.max.retries" value="1"/>
  <property name="ipc.client.connect.retry.interval" value="200"/>
{more}</configuration>
