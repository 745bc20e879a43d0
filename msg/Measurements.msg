# Consecutive frames of one radar scan. A frame is one chirp of one transmitter, heard by every receiver.
# A batch stands alone: it needs no TF and no other topic. Units are metres, hertz and seconds.
# Bags keep this message, so its fields never change. A new meaning gets a new `version` or `encoding`.

uint8 INT16=1
uint8 FLOAT32=2

std_msgs/Header header  # frame_id: the fixed frame of every position here. stamp: when the batch was made
uint8 version           # 1

string scan             # unique to the scan
uint32 number           # from 0 with no gap. 0 starts the scan afresh. Any batch may hold no frames
bool last               # the end marker
string failure          # with `last`: why the scan was abandoned, or empty
float32 progress        # the share of the scan that has been sent, or 0 where its length is unknown
uint64 frames           # sent in this scan, this batch included
uint64 dropped          # frames that the source has left out of this scan so far
string[] notes          # with `last`: a line for each thing that the source left out

# A scatterer at round-trip path d adds a * exp(2j pi f[n] (d + path_bias) / c) to sample n,
# where f[n] = start_frequency + n * frequency_step.
float64 start_frequency
float64 frequency_step
uint32 samples
float64 path_bias
float64[<=6] volume     # x0 x1 y0 y1 z0 z1, or empty

uint32 receivers
float64[] stamps        # (N), or empty where the source has none
float64[] tx_positions  # (N, 3)
float64[] rx_offsets    # receiver minus transmitter: (receivers, 3) or (N, receivers, 3)
float64[<=3] boresight  # the mean direction of view, or empty

uint8 encoding          # INT16 or FLOAT32, little-endian
uint8[] data            # (N, receivers, samples, 2): real, then imaginary
