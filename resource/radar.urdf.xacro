<?xml version="1.0"?>
<!--
  A TI mmWave board on a robot's flange. Lengths are metres.

    <xacro:include filename="$(find waveformer_ros)/resource/radar.urdf.xacro"/>
    <xacro:waveformer_radar parent="tool0" antenna="0.01 0.02 0.045" size="0.10 0.09 0.045">
      <origin xyz="0 0 0" rpy="0 0 0"/>
    </xacro:waveformer_radar>

  origin     The pose of the link NAME_mount in the parent link. Its origin is the middle of the mount's back face. Its z
             axis is the boresight, and its x axis points from the transmitters to the receivers.
  antenna    The position of the first transmitter in NAME_mount. The link NAME is there: it is the nodes' radar_frame.
  size       A box that holds the mount, the board and the capture card, for collision checking.
  receivers  The x of each link NAME_rx0, NAME_rx1, ... in NAME. The default is for the xWR1443BOOST and xWR1843BOOST.
             These links are only for display, because the bridge takes the antennas from its own parameters.
-->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="waveformer_radar"
               params="parent antenna size *origin name:=radar receivers:='0.0106925 0.008795 0.0068975 0.005'">
    <xacro:property name="housing">
      <origin xyz="0 0 ${float(size.split()[2]) / 2}"/>
      <geometry>
        <box size="${size}"/>
      </geometry>
    </xacro:property>
    <link name="${name}_mount">
      <visual>
        <xacro:insert_block name="housing"/>
      </visual>
      <collision>
        <xacro:insert_block name="housing"/>
      </collision>
    </link>
    <joint name="${name}_mount_joint" type="fixed">
      <parent link="${parent}"/>
      <child link="${name}_mount"/>
      <xacro:insert_block name="origin"/>
    </joint>

    <xacro:waveformer_frame parent="${name}_mount" child="${name}" xyz="${antenna}"/>
    <xacro:waveformer_receivers radar="${name}" places="${str(receivers).split()}" number="0"/>
  </xacro:macro>

  <xacro:macro name="waveformer_receivers" params="radar places number">
    <xacro:if value="${len(places) > number}">
      <xacro:waveformer_frame parent="${radar}" child="${radar}_rx${number}" xyz="${places[number]} 0 0"/>
      <xacro:waveformer_receivers radar="${radar}" places="${places}" number="${number + 1}"/>
    </xacro:if>
  </xacro:macro>

  <xacro:macro name="waveformer_frame" params="parent child xyz">
    <link name="${child}"/>
    <joint name="${child}_joint" type="fixed">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${xyz}"/>
    </joint>
  </xacro:macro>
</robot>
