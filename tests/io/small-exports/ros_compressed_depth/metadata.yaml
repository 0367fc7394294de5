rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 266666664
  files:
  - duration:
      nanoseconds: 266666664
    message_count: 9
    path: cdepth.db3
    starting_time:
      nanoseconds_since_epoch: 100000000000
  message_count: 9
  relative_file_paths:
  - cdepth.db3
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 100000000000
  storage_identifier: sqlite3
  topics_with_message_count:
  - message_count: 9
    topic_metadata:
      name: /camera/depth/image_rect_raw/compressedDepth
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  version: 9
