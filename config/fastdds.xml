<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared-memory segment of 512 kB drops most best-effort clouds. Only publishers need this file. -->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>roomy_shm</transport_id>
        <type>SHM</type>
        <!-- Three nodes fit in a container's usual 64 MB of /dev/shm. -->
        <segment_size>12582912</segment_size>
        <port_queue_capacity>4096</port_queue_capacity>
      </transport_descriptor>
      <transport_descriptor>
        <transport_id>udp</transport_id>
        <type>UDPv4</type>
      </transport_descriptor>
    </transport_descriptors>

    <participant profile_name="waveformer" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>roomy_shm</transport_id>
          <transport_id>udp</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
      </rtps>
    </participant>

    <!-- A lost fragment is sent again after 50 ms, not the default 3 s. -->
    <data_writer profile_name="prompt" is_default_profile="true">
      <times>
        <heartbeatPeriod>
          <sec>0</sec>
          <nanosec>50000000</nanosec>
        </heartbeatPeriod>
      </times>
    </data_writer>

    <!-- A server waits this long to discover a new client. After the default 100 ms, it drops the response. -->
    <data_writer profile_name="service">
      <qos>
        <reliability>
          <kind>RELIABLE</kind>
          <max_blocking_time>
            <sec>3</sec>
          </max_blocking_time>
        </reliability>
      </qos>
    </data_writer>
  </profiles>
</dds>
