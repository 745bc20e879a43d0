# Copy this file and give it as params_file:=. docs/ros.md lists every parameter. Lengths are metres.
/**:
  ros__parameters:
    fixed_frame: base    # with MoveIt, its planning frame
    radar_frame: radar
    method: default
    # support_height: 0.0
    # volume: [0.3, 0.7, -0.2, 0.2, -0.02, 0.2]

    # For input:=live. With no serial_port the bridge only listens, for mmWave Studio.
    # card_address: ADDRESS_OF_YOUR_DCA1000
    # serial_port: /dev/ttyACM0
    # cfg: /path/to/radar.cfg

    gripper:
      opening: 0.085
