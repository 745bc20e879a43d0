"""The bridge replays a rail scan from its own parameters, with the test as its reader."""

import numpy as np
from graph import WAIT, own_session

# isort: split
from test_rail_scans import STEPS, rail, save

from waveformer_ros import open_capture
from waveformer_ros.msg import Receipt
from waveformer_ros.nodes import topics
from waveformer_ros.readers import messages


def test_the_bridge_sends_what_the_library_reads(tmp_path):
    options = save(tmp_path, [np.concatenate(rail(alternate=True))]) | {"row_length": 40, "path_bias": 0.1}
    parameters = options | {"input": str(tmp_path), "cfg": str(options["cfg"]), "raster": list(STEPS)}
    with own_session() as client:
        sent = []
        receipts = topics.RECEIPTS.publisher(client)
        receipts.publish(Receipt())

        def take(batch):
            sent.append(batch)
            receipts.publish(Receipt(scan=batch.scan, number=batch.number))

        topics.MEASUREMENTS.subscribe(client, take)
        client.runner.start("bridge", parameters | {"chirp.board": "1642boost"})
        client.until(lambda: sent and sent[-1].last, WAIT)
    wanted = open_capture(tmp_path, **options)
    assert (messages.sweep_of(sent[-1]), tuple(sent[-1].notes)) == (wanted.sweep, wanted.notes)
    positions = np.concatenate([message.tx_positions for message in sent])
    np.testing.assert_array_equal(positions, wanted.whole().tx_positions.ravel())
