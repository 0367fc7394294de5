import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from sample_depth import SAMPLE_DEPTH_MM, assert_equals_sample_depth

from actionlet import Camera, load_clip


def make_messages_by_topic(message_types, ros_version):
    """Return RealSense's camera info and depth image messages for the sample video, with all header times zero."""
    # Only ROS 1 headers have a sequence number.
    sequence_field = {"seq": 0} if ros_version == 1 else {}
    zero_time = message_types["builtin_interfaces/msg/Time"](sec=0, nanosec=0)
    header = message_types["std_msgs/msg/Header"](stamp=zero_time, frame_id="", **sequence_field)
    calibration_array_by_field = {
        "d": np.zeros(0),
        "k": np.array([300.0, 0, 160, 0, 301, 140, 0, 0, 1]),
        "r": np.zeros(9),
        "p": np.zeros(12),
    }
    if ros_version == 1:
        calibration_array_by_field = {
            field_name.upper(): matrix for field_name, matrix in calibration_array_by_field.items()
        }
    region_of_interest = message_types["sensor_msgs/msg/RegionOfInterest"](
        x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
    )
    camera_info = message_types["sensor_msgs/msg/CameraInfo"](
        header=header,
        height=288,
        width=320,
        distortion_model="",
        binning_x=0,
        binning_y=0,
        roi=region_of_interest,
        **calibration_array_by_field,
    )
    images = [
        message_types["sensor_msgs/msg/Image"](
            header=header,
            height=288,
            width=320,
            encoding="mono16",
            is_bigendian=0,
            step=640,
            data=frame.view(np.uint8).ravel(),
        )
        for frame in SAMPLE_DEPTH_MM
    ]
    return {
        "/device_0/sensor_0/Depth_0/info/camera_info": [camera_info],
        "/device_0/sensor_0/Depth_0/image/data": images,
    }


def write_bag(directory, ros_version):
    """Write the sample video as a bag whose messages are received 0.1 s apart, and return its path."""
    if ros_version == 1:
        path = directory / "a.bag"
        typestore = get_typestore(Stores.ROS1_NOETIC)
        writer = rosbag1.Writer(path)
        serialize_message = typestore.serialize_ros1
    else:
        path = directory / "a"
        typestore = get_typestore(Stores.LATEST)
        writer = rosbag2.Writer(path, version=9)
        serialize_message = typestore.serialize_cdr
    with writer:
        for topic, messages in make_messages_by_topic(typestore.types, ros_version).items():
            type_name = messages[0].__msgtype__
            connection = writer.add_connection(topic, type_name, typestore=typestore)
            for message_index, message in enumerate(messages):
                receive_time_ns = 10**9 + message_index * 10**8
                writer.write(connection, receive_time_ns, serialize_message(message, type_name))
    return path


@pytest.mark.parametrize("ros_version", [1, 2])
def test_read_rosbag_reads_depth_frame_rate_and_intrinsics(tmp_path, ros_version):
    depth_video = load_clip(write_bag(tmp_path, ros_version)).depth
    assert_equals_sample_depth(depth_video)
    assert depth_video.fps == 10
    assert depth_video.camera == Camera(300, 301, 160, 140, mirrored=False)
