"""Makes one graph of several documents. No protobuf."""
