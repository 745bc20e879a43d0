# How far the reconstruction node has got. Replay waits for it, and so never runs ahead of its reader.

string scan     # empty: the node has just started
uint32 number   # the last batch that it took
